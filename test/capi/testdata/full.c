/* Writes to the file argv[1], on a disk of 256 KiB. */

#include "check.h"

enum { DISK = 256 << 10 };

int main(int argc, char **argv)
{
	static char data[2 * DISK];
	MPI_Datatype mine;
	MPI_Request request;
	MPI_Status status;
	MPI_File f;

	start(MPI_THREAD_SINGLE);
	CHECK(!MPI_File_open(WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &f));
	FAILS(MPI_File_preallocate(f, 2 * DISK), MPI_ERR_NO_SPACE, "no space");
	if (rank == 1) { /* the kernel takes the first half */
		FAILS(MPI_File_write_at(f, 0, data, 2 * DISK, MPI_BYTE, &status), MPI_ERR_NO_SPACE, "no space");
		CHECK(count_of(&status, MPI_BYTE) == DISK);
		CHECK(!MPI_File_iwrite_at(f, DISK, data, DISK, MPI_BYTE, &request));
		FAILS(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE, "no space");
	}
	MPI_Barrier(WORLD);
	CHECK(!MPI_File_write_at(f, rank, data, 1, MPI_BYTE, &status));

	/* Only one aggregator meets the limit, with data of every rank's. */
	MPI_Type_create_resized(MPI_INT, 0, 4 * size, &mine);
	MPI_Type_commit(&mine);
	CHECK(!MPI_File_set_view(f, 4 * rank, MPI_INT, mine, "native", MPI_INFO_NULL));
	FAILS(MPI_File_write_at_all(f, 0, data, DISK / 4 / size + 10, MPI_INT, &status), MPI_ERR_NO_SPACE, "no space");
	CHECK(!MPI_File_write_at_all(f, 0, data, DISK / 4 / size, MPI_INT, &status));
	CHECK(!MPI_File_close(&f));
	return finish();
}
