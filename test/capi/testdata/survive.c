/* Four ranks lose the third, and spawn another. */

#include "check.h"

#include <signal.h>

static int only_member(MPI_Group group)
{
	int n, first = 0, member;
	MPI_Group all;

	MPI_Group_size(group, &n);
	if (n != 1)
		return -1 - n;
	MPI_Comm_group(WORLD, &all);
	MPI_Group_translate_ranks(group, 1, &first, all, &member);
	return member;
}

static void admit(MPI_Comm inter, int place)
{
	MPI_Comm merged, whole;
	int sum;

	CHECK(!MPI_Intercomm_merge(inter, 0, &merged) && !MPI_Comm_split(merged, 0, place, &whole));
	MPI_Comm_rank(whole, &rank);
	CHECK(rank == place && !MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, whole) && sum == 6);
}

int main(int argc, char **argv)
{
	MPI_Comm parent, rest;
	MPI_Request wild;
	MPI_Group failed;
	int flag, n, got = 0, class;

	start(MPI_THREAD_SINGLE);
	MPI_Comm_get_parent(&parent);
	if (parent != MPI_COMM_NULL) {
		admit(parent, 2);
		return finish();
	}
	return_errors();
	if (rank == 2)
		raise(SIGKILL);

	MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &wild);
	FAILS(MPI_Wait(&wild, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING, "rank 2");
	FAILS(MPI_Waitany(1, &wild, &n, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING, "rank 2");
	MPI_Status status;
	CHECK(MPI_Waitall(1, &wild, &status) == MPI_ERR_IN_STATUS && wild != MPI_REQUEST_NULL);
	FAILS(status.MPI_ERROR, MPIX_ERR_PROC_FAILED_PENDING, "rank 2");
	flag = ~(1 << rank);
	FAILS(MPIX_Comm_agree(WORLD, &flag), MPIX_ERR_PROC_FAILED, "rank 2");
	CHECK(flag == ~11 && !MPIX_Comm_get_failed(WORLD, &failed) && only_member(failed) == 2);
	CHECK(!MPIX_Comm_failure_get_acked(WORLD, &failed) && failed == MPI_GROUP_EMPTY);
	CHECK(rank ? !MPIX_Comm_failure_ack(WORLD) : !MPIX_Comm_ack_failed(WORLD, size, &n) && n == 1);
	CHECK(!MPIX_Comm_failure_get_acked(WORLD, &failed) && only_member(failed) == 2);
	CHECK(!MPI_Send(&size, 1, MPI_INT, rank, 0, WORLD) && !MPI_Wait(&wild, MPI_STATUS_IGNORE) && got == size);
	CHECK(!MPIX_Comm_is_revoked(WORLD, &flag) && !flag && !MPIX_Comm_agree(WORLD, &flag));

	CHECK(rank != 1 || !MPIX_Comm_revoke(WORLD));
	FAILS(MPI_Recv(&got, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED, "rank 1 has revoked");
	CHECK(!MPIX_Comm_is_revoked(WORLD, &flag) && flag && !MPIX_Comm_shrink(WORLD, &rest));
	CHECK(!MPI_Add_error_class(&class) && class > MPIX_ERR_PROC_FAILED_PENDING && class > MPIX_ERR_REVOKED);
	CHECK(!MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, rest, &parent, MPI_ERRCODES_IGNORE));
	admit(parent, rank);
	return finish();
}
