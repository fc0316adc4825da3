package bridge

/*
#define _GNU_SOURCE
#include <dlfcn.h>

static const char *own_path(void)
{
	static char inside;
	Dl_info self;

	return dladdr(&inside, &self) ? self.dli_fname : "";
}
*/
import "C"

// Path returns the file from which the engine was loaded.
func Path() string { return C.GoString(C.own_path()) }
