/* Writes the file argv[1] with parallel HDF5: "cells" by interleaved columns, collectively, and
   "tiles" the same, in compressed chunks. Element (i, j) of each is COLUMNS * i + j. */

#include <hdf5.h>

#include "check.h"

enum { ROWS = 200, COLUMNS = 96 };

int main(int argc, char **argv)
{
	static int mine[ROWS * COLUMNS], back[ROWS * COLUMNS];

	start(MPI_THREAD_SINGLE);
	hsize_t whole[] = {ROWS, COLUMNS}, chunk[] = {50, 32}, first[] = {0, rank}, step[] = {1, size}, part[] = {ROWS, COLUMNS / size};
	hid_t access = H5Pcreate(H5P_FILE_ACCESS), transfer = H5Pcreate(H5P_DATASET_XFER), tiled = H5Pcreate(H5P_DATASET_CREATE);
	hid_t in_file = H5Screate_simple(2, whole, NULL), in_memory = H5Screate_simple(2, part, NULL);
	H5Pset_fapl_mpio(access, WORLD, MPI_INFO_NULL);
	H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
	H5Pset_chunk(tiled, 2, chunk);
	H5Pset_deflate(tiled, 1);
	H5Sselect_hyperslab(in_file, H5S_SELECT_SET, first, step, part, NULL);
	for (int i = 0; i < ROWS * COLUMNS / size; i++)
		mine[i] = i * size + rank;

	hid_t file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, access);
	for (int tiles = 0; tiles < 2; tiles++) {
		H5D_mpio_actual_io_mode_t mode;
		hid_t set = H5Dcreate2(file, tiles ? "tiles" : "cells", H5T_NATIVE_INT, in_file, H5P_DEFAULT, tiles ? tiled : H5P_DEFAULT, H5P_DEFAULT);

		CHECK(H5Dwrite(set, H5T_NATIVE_INT, in_memory, in_file, transfer, mine) >= 0);
		CHECK(H5Pget_mpio_actual_io_mode(transfer, &mode) >= 0 && mode != H5D_MPIO_NO_COLLECTIVE);
		CHECK(H5Fflush(file, H5F_SCOPE_GLOBAL) >= 0);
		memset(back, 0, sizeof back);
		CHECK(H5Dread(set, H5T_NATIVE_INT, in_memory, in_file, transfer, back) >= 0 && !memcmp(back, mine, sizeof mine));
		CHECK(H5Dclose(set) >= 0);
	}
	CHECK(H5Fclose(file) >= 0 && H5Pclose(access) >= 0);
	return finish();
}
