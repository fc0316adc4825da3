package handler

import (
	"os"
	"runtime"
	"strings"

	"github.com/tutti-mpi/tutti/internal/core/info"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// An Info is an info object.
type Info struct {
	object
	*info.Info
}

// infoEnv is MPI_INFO_ENV, which MPI_Init fills.
var infoEnv = newInfo()

func newInfo(pairs ...info.Pair) *Info {
	created := &Info{Info: new(info.Info)}
	for _, pair := range pairs {
		_ = created.Set(pair.Key, pair.Value) // a value that is too long is left out
	}
	return created
}

// hints accepts the nil that stands for MPI_INFO_NULL.
func (in *Info) hints() *info.Info {
	if in == nil {
		return nil
	}
	return in.Info
}

func mpiInfoCreate() (*Info, error)                { return newInfo(), nil }
func mpiInfoDup(in *Info) (*Info, error)           { return &Info{Info: in.Dup()}, nil }
func mpiInfoFree(*Info) error                      { return nil }
func mpiInfoSet(in *Info, key, value string) error { return in.Set(key, value) }
func mpiInfoDelete(in *Info, key string) error     { return in.Delete(key) }
func mpiInfoGetNkeys(in *Info) (int, error)        { return in.Len(), nil }

func mpiInfoGetNthkey(in *Info, n int, out address) error {
	key, err := in.Key(n)
	if err == nil {
		_, err = out.setText(key, len(key)+1, "key")
	}
	return err
}

func mpiInfoGetString(in *Info, key string, room int, out address) (int, bool, error) {
	if room < 0 {
		return 0, false, fault.New(fault.Arg, "buflen is %d", room)
	}
	value, found := in.Get(key)
	if !found {
		return room, false, info.CheckKey(key)
	}
	_, err := out.setText(value, room, "value")
	return len(value) + 1, true, err
}

func mpiInfoGet(in *Info, key string, length int, out address) (bool, error) {
	if length < 0 {
		return false, fault.New(fault.Arg, "valuelen is %d", length)
	}
	_, found, err := mpiInfoGetString(in, key, length+1, out)
	return found, err
}

func mpiInfoGetValuelen(in *Info, key string) (int, bool, error) {
	value, found := in.Get(key)
	return len(value), found, info.CheckKey(key)
}

// environmentInfo describes how the process was started.
func environmentInfo(argv []string) *Info {
	described := newInfo()
	add := func(key, value string) {
		if value != "" {
			_ = described.Set(key, value) // a value that is too long is left out
		}
	}
	if len(argv) > 0 {
		add("command", argv[0])
		add("argv", strings.Join(argv[1:], " "))
	}
	host, _ := os.Hostname()
	dir, _ := os.Getwd()
	add("host", host)
	add("arch", runtime.GOARCH)
	add("wdir", dir)
	return described
}

func mpiInfoCreateEnv(argc int, argv address) (*Info, error) {
	if argv == 0 {
		return environmentInfo(os.Args), nil
	}
	pointers, err := loadNumbers(array{argv, 8, "argv"}, argc)
	words := make([]string, len(pointers))
	for i, p := range pointers {
		words[i] = address(p).text()
	}
	return environmentInfo(words), err
}
