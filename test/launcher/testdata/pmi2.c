/* A rank written against Slurm's libpmi2. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) ((call) == PMI2_SUCCESS ? 0 : (fprintf(stderr, "%s failed\n", #call), exit(1), 0))

int main(void) {
    int spawned, size, rank, appnum, length, found, position, positions;
    char job[256], key[64], value[64], got[1024], mapping[1024], shared[64], left[64], right[64];
    CHECK(PMI2_Init(&spawned, &size, &rank, &appnum));
    CHECK(PMI2_Job_GetId(job, sizeof job));
    CHECK(PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found));

    sprintf(key, "key%d", rank);
    sprintf(value, "a;b c=%d", rank);
    CHECK(PMI2_KVS_Put(key, value));
    CHECK(PMI2_KVS_Fence());
    sprintf(key, "key%d", (rank + 1) % size);
    CHECK(PMI2_KVS_Get(job, PMI2_ID_NULL, key, got, sizeof got, &length));

    sprintf(value, "%d", rank);
    if (atoi(getenv("MPI_LOCALRANKID")) == 0)
        CHECK(PMI2_Info_PutNodeAttr("leader", value));
    CHECK(PMI2_Info_GetNodeAttr("leader", shared, sizeof shared, &found, 1));
    CHECK(PMIX_Ring(value, &position, &positions, left, right, sizeof left));

    printf("%d of %d: %s %s leader %s ring %d %s %s\n", rank, size, mapping, got, shared, position, left, right);
    return PMI2_Finalize();
}
