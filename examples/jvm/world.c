/* The native methods of World.java. Errors become exceptions: nothing here ends the JVM. */

#include <jni.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

struct world {
	MPI_Session session;
	MPI_Comm comm;
};

static struct world *world_of(jlong handle) { return (struct world *)(intptr_t)handle; }

static void throw(JNIEnv *env, const char *message)
{
	(*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalStateException"), message);
}

static int failed(JNIEnv *env, int code)
{
	char message[MPI_MAX_ERROR_STRING];
	int length;

	if (code != MPI_SUCCESS) {
		MPI_Error_string(code, message, &length);
		throw(env, message);
	}
	return code != MPI_SUCCESS;
}

static int open_world(struct world *world, const char *where)
{
	MPI_Info info;
	MPI_Group group;

	MPI_Info_create(&info);
	MPI_Info_set(info, "tutti_join", where);
	int code = MPI_Session_init(info, MPI_ERRORS_RETURN, &world->session);
	MPI_Info_free(&info);
	if (code != MPI_SUCCESS)
		return code;
	MPI_Group_from_session_pset(world->session, "mpi://WORLD", &group);
	code = MPI_Comm_create_from_group(group, "jvm", MPI_INFO_NULL, MPI_ERRORS_RETURN, &world->comm);
	MPI_Group_free(&group);
	if (code != MPI_SUCCESS)
		MPI_Session_finalize(&world->session);
	return code;
}

JNIEXPORT jlong JNICALL Java_World_join(JNIEnv *env, jclass class, jstring where)
{
	struct world *world = where ? malloc(sizeof *world) : NULL;
	const char *text = world ? (*env)->GetStringUTFChars(env, where, NULL) : NULL;

	if (!text) {
		free(world);
		throw(env, where ? "out of memory" : "no ticket or address");
		return 0;
	}
	int code = open_world(world, text);
	(*env)->ReleaseStringUTFChars(env, where, text);
	if (failed(env, code)) {
		free(world);
		return 0;
	}
	return (intptr_t)world;
}

JNIEXPORT jint JNICALL Java_World_rank(JNIEnv *env, jclass class, jlong handle)
{
	int rank = 0;

	failed(env, MPI_Comm_rank(world_of(handle)->comm, &rank));
	return rank;
}

JNIEXPORT jint JNICALL Java_World_size(JNIEnv *env, jclass class, jlong handle)
{
	int size = 0;

	failed(env, MPI_Comm_size(world_of(handle)->comm, &size));
	return size;
}

/* The collector never moves a direct buffer, so the call need not hold it up. */
JNIEXPORT void JNICALL Java_World_sum(JNIEnv *env, jclass class, jlong handle, jobject buffer)
{
	void *start = (*env)->GetDirectBufferAddress(env, buffer);
	int count = (*env)->GetDirectBufferCapacity(env, buffer) / sizeof(double);

	if (!start)
		throw(env, "not a direct buffer");
	else
		failed(env, MPI_Allreduce(MPI_IN_PLACE, start, count, MPI_DOUBLE, MPI_SUM, world_of(handle)->comm));
}

JNIEXPORT void JNICALL Java_World_leave(JNIEnv *env, jclass class, jlong handle)
{
	struct world *world = world_of(handle);

	MPI_Comm_free(&world->comm);
	failed(env, MPI_Session_finalize(&world->session));
	free(world);
}
