/* Uses both PMI interfaces, one after the other, among ranks that share a host. */

#include <pmi.h>
#include <pmi2.h>

#include "check.h"

static char key[PMI2_MAX_KEYLEN], value[PMI2_MAX_VALLEN], wanted[PMI2_MAX_VALLEN];

static void pair_of(int rank)
{
	sprintf(key, "key-%d", rank);
	sprintf(wanted, "%-1023d", rank);
}

static void version1(void)
{
	char space[256];
	int spawned, rank, size, local, ranks[16];

	CHECK(PMI_Get_rank(&rank) == PMI_ERR_INIT);
	OK(PMI_Init(&spawned));
	OK(PMI_Get_rank(&rank));
	OK(PMI_Get_size(&size));
	OK(PMI_Get_clique_size(&local));
	OK(PMI_Get_clique_ranks(ranks, 16));
	CHECK(!spawned && local == size && ranks[rank] == rank);
	OK(PMI_KVS_Get_my_name(space, sizeof space));
	pair_of(rank);
	OK(PMI_KVS_Put(space, key, wanted));
	CHECK(PMI_KVS_Put(space, wanted, key) == PMI_ERR_INVALID_KEY_LENGTH);
	OK(PMI_Publish_name(key, "a port"));
	OK(PMI_KVS_Commit(space));
	OK(PMI_Barrier());
	pair_of((rank + 1) % size);
	CHECK(PMI_KVS_Get(space, key, value, 10) == PMI_ERR_INVALID_LENGTH);
	OK(PMI_KVS_Get(space, key, value, sizeof value) || strcmp(value, wanted));
	OK(PMI_Lookup_name(key, value) || strcmp(value, "a port"));
	CHECK(PMI_KVS_Get(space, "absent", value, sizeof value) == PMI_FAIL);
	OK(PMI_Finalize());
}

static void version2(void)
{
	char left[PMI2_MAX_VALLEN], right[PMI2_MAX_VALLEN];
	int spawned, rank, size, appnum, length, found, position, positions, numbers[4];

	OK(PMI2_Init(&spawned, &size, &rank, &appnum));
	pair_of(rank);
	OK(PMI2_KVS_Put(key, wanted));
	OK(PMIX_Ring(wanted, &position, &positions, left, right, sizeof left));
	CHECK(position == rank && positions == size && atoi(left) == (rank + size - 1) % size && atoi(right) == (rank + 1) % size);
	OK(PMI2_KVS_Fence());
	pair_of((rank + 1) % size);
	OK(PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, sizeof value, &length) || strcmp(value, wanted) || length != 1023);
	OK(PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, 10, &length) || length != -1023);
	OK(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found) || !found);
	OK(PMI2_Info_GetNodeAttr("absent", value, sizeof value, &found, 0) || found);
	if (rank == size - 1)
		OK(PMI2_Info_PutNodeAttr("numbers", "4,5"));
	OK(PMI2_Info_GetNodeAttr("numbers", value, sizeof value, &found, 1) || !found);
	OK(PMI2_Info_GetNodeAttrIntArray("numbers", numbers, 4, &length, &found) || length != 2 || numbers[1] != 5);
	OK(PMI2_Finalize());
	printf("rank %d of %d\n", rank, size);
}

int main(void)
{
	version1();
	version2();
	return 0;
}
