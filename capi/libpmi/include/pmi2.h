/* The PMI-2 interface of Tutti's libpmi2. Every limit counts the final zero. */

#ifndef PMI2_H_INCLUDED
#define PMI2_H_INCLUDED

#define PMI2_MAX_KEYLEN 64
#define PMI2_MAX_VALLEN 1024
#define PMI2_MAX_ATTRVALUE 1024
#define PMI2_ID_NULL (-1)

#define PMI2_SUCCESS 0
#define PMI2_FAIL (-1)
#define PMI2_ERR_INIT 1
#define PMI2_ERR_INVALID_ARG 3
#define PMI2_ERR_INVALID_KEY 4
#define PMI2_ERR_INVALID_KEY_LENGTH 5
#define PMI2_ERR_INVALID_VAL_LENGTH 7
#define PMI2_ERR_INVALID_LENGTH 8

#ifdef __cplusplus
extern "C" {
#endif

int PMI2_Init(int *spawned, int *size, int *rank, int *appnum);
int PMI2_Initialized(void);
int PMI2_Finalize(void);
int PMI2_Abort(int everyone, const char message[]);

int PMI2_Job_GetId(char jobid[], int length);
int PMI2_Job_GetRank(int *rank);
int PMI2_Info_GetSize(int *local_size);

int PMI2_KVS_Put(const char key[], const char value[]);
int PMI2_KVS_Fence(void);
int PMI2_KVS_Get(const char *jobid, int source, const char key[], char value[], int length, int *value_length);
int PMIX_Ring(const char value[], int *position, int *positions, char left[], char right[], int length);

int PMI2_Info_PutNodeAttr(const char name[], const char value[]);
int PMI2_Info_GetNodeAttr(const char name[], char value[], int length, int *found, int wait);
int PMI2_Info_GetNodeAttrIntArray(const char name[], int array[], int length, int *array_length, int *found);
int PMI2_Info_GetJobAttr(const char name[], char value[], int length, int *found);
int PMI2_Info_GetJobAttrIntArray(const char name[], int array[], int length, int *array_length, int *found);

/* The info is not read. */
int PMI2_Nameserv_publish(const char service[], const void *info, const char port[]);
int PMI2_Nameserv_lookup(const char service[], const void *info, char port[], int length);
int PMI2_Nameserv_unpublish(const char service[], const void *info);

#ifdef __cplusplus
}
#endif

#endif
