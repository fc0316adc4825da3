/* Prints constants and the layout of types, to compare two versions of mpi.h. */

#define KIND(x) _Generic((x), MPI_Status *: "status", void *: "void*", int *: "int*", default: "other")
#define SHOW_AS(name, x) printf("%s %lld size %zu %s\n", name, (long long)(x), sizeof(x), KIND(x));
#define SHOW_TYPE(T) printf("%s size %zu align %zu\n", #T, sizeof(T), _Alignof(T));
#define SHOW_FIELD(T, field) SHOW_AS(#T "." #field, offsetof(T, field))
#define SHOW_STATUS(T) SHOW_TYPE(T) SHOW_FIELD(T, MPI_SOURCE) SHOW_FIELD(T, MPI_TAG) SHOW_FIELD(T, MPI_ERROR)

#ifdef MPI_ABI
#define SHOW_FORTRAN
#else
#define SHOW_FORTRAN SHOW_TYPE(MPI_Fint) SHOW_STATUS(MPI_F08_status)
#endif

#define SHOW_TYPES \
	SHOW_STATUS(MPI_Status) SHOW_FORTRAN SHOW_TYPE(MPI_Aint) SHOW_TYPE(MPI_Offset) SHOW_TYPE(MPI_Count) \
	SHOW_TYPE(MPI_Comm) SHOW_TYPE(MPI_Datatype) SHOW_TYPE(MPI_Errhandler) SHOW_TYPE(MPI_File) \
	SHOW_TYPE(MPI_Group) SHOW_TYPE(MPI_Info) SHOW_TYPE(MPI_Message) SHOW_TYPE(MPI_Op) \
	SHOW_TYPE(MPI_Request) SHOW_TYPE(MPI_Session) SHOW_TYPE(MPI_Win) \
	SHOW_TYPE(MPI_T_cb_safety) SHOW_TYPE(MPI_T_source_order)
