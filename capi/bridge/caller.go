package bridge

/*
#cgo nocallback find_caller
#cgo nocallback find_module
#define _GNU_SOURCE
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include "bridge.h"

struct module { uintptr_t address, base; const char *path; bool code; };

static int holds(struct dl_phdr_info *info, size_t size, void *data)
{
	struct module *m = data;

	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++)
		if (p->p_type == PT_LOAD && (p->p_flags & PF_R) && m->address - (info->dlpi_addr + p->p_vaddr) < p->p_memsz) {
			*m = (struct module){m->address, info->dlpi_addr, info->dlpi_name, p->p_flags & PF_X};
			return 1;
		}
	return 0;
}

static struct module find_module(uintptr_t address)
{
	struct module m = {address};

	dl_iterate_phdr(holds, &m);
	return m;
}

// Whether an x86-64 instruction is the one after a call in the program, as against the
// library and its Fortran bindings.
static bool follows_call(uintptr_t address)
{
	const unsigned char *next = (const unsigned char *)address;
	struct module m = find_module(address - 7);

	if (!m.code || !find_module(address - 1).code)
		return false;
	const char *file = strrchr(m.path, '/');
	if (file && (!strncmp(file, "/libmpi.", 8) || !strncmp(file, "/libmpi_abi.", 12) || !strncmp(file, "/libmpich", 9) ||
		     !strncmp(file, "/libmpifort", 11) || !strncmp(file, "/libtutti.", 10)))
		return false;
	for (int length = 2; length <= 7; length++)
		if (next[-length] == 0xff && (next[1 - length] & 0x38) == 0x10)
			return true;
	return next[-5] == 0xe8;
}

struct caller { uintptr_t name, pc; };

// Go runs this on the calling thread's own stack, a few frames below the entry point. Those
// frames hold a pointer to its struct tutti_call, and above that lies its return address.
// Finding them now spares every call from recording them.
static struct caller find_caller(uintptr_t library)
{
	enum { REACH = 64 }; // words
	const uintptr_t *frame = __builtin_frame_address(0);
	struct caller found = {0};

	for (const uintptr_t *word = frame; word < frame + REACH; word++) {
		const uintptr_t *call = (const uintptr_t *)*word;

		if (call <= word || call > word + REACH || *word % sizeof *word)
			continue;
		struct module m = find_module(*call);
		if (!m.path || m.path != find_module(library).path || strncmp((const char *)*call, "MPI", 3))
			continue;
		found.name = *call;
#ifdef __x86_64__
		// A return address lies 8 bytes below a multiple of 16.
		word = (const uintptr_t *)(((uintptr_t)call + sizeof(struct tutti_call) + 15) & -16) + 1;
		for (int i = 0; i < REACH && !found.pc; i += 2)
			if (follows_call(word[i]))
				found.pc = word[i];
#endif
		break;
	}
	(void)follows_call;
	return found;
}
*/
import "C"

import "unsafe"

// Caller returns the address of the name of the MPI function that this thread is in, and
// where that returns to. Either is 0 if it cannot be found.
func Caller(l *Library) (name, pc uintptr) {
	found := C.find_caller(C.uintptr_t(uintptr(unsafe.Pointer(l))))
	return uintptr(found.name), uintptr(found.pc)
}

// Module returns the file that holds an address, which is empty for the program itself, and
// the address as that file has it.
func Module(address uintptr) (path string, inFile uintptr, ok bool) {
	m := C.find_module(C.uintptr_t(address))
	return C.GoString(m.path), address - uintptr(m.base), m.path != nil
}
