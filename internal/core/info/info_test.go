package info_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tutti-mpi/tutti/internal/core/info"
	"github.com/tutti-mpi/tutti/internal/fault"
)

func TestInfoActsLikeAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in, model := new(info.Info), []info.Pair(nil)
		find := func(t *rapid.T) (string, int) {
			key := rapid.StringMatching("[a-e]").Draw(t, "key")
			return key, slices.IndexFunc(model, func(p info.Pair) bool { return p.Key == key })
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				key, i := find(t)
				value := rapid.StringN(0, 5, -1).Draw(t, "value")
				if err := in.Set(key, value); err != nil {
					t.Fatal(err)
				}
				if i < 0 {
					model = append(model, info.Pair{Key: key, Value: value})
				} else {
					model[i].Value = value
				}
			},
			"delete": func(t *rapid.T) {
				key, i := find(t)
				if err := in.Delete(key); errors.Is(err, fault.InfoNokey) != (i < 0) {
					t.Fatalf("Delete(%q) = %v", key, err)
				}
				if i >= 0 {
					model = slices.Delete(model, i, i+1)
				}
			},
			"dup": func(*rapid.T) {
				old := in
				in = old.Dup()
				_ = old.Set("a", "changed in the original")
			},
			"": func(t *rapid.T) {
				if !slices.Equal(in.Pairs(), model) || in.Len() != len(model) {
					t.Fatalf("got %v, want %v", in.Pairs(), model)
				}
				for i, p := range model {
					key, _ := in.Key(i)
					if value, ok := in.Get(key); !ok || key != p.Key || value != p.Value {
						t.Fatalf("hint %d is %q=%q, want %v", i, key, value, p)
					}
				}
			},
		})
	})
}

func TestLimits(t *testing.T) {
	var in info.Info
	var none *info.Info
	key, value := strings.Repeat("k", info.MaxKey), strings.Repeat("v", info.MaxValue)
	_, pastEnd := none.Key(0)
	for i, c := range []struct {
		err  error
		want fault.Class
	}{
		{in.Set(key, value), fault.Success},
		{in.Set("", "v"), fault.InfoKey},
		{in.Set(key+"k", "v"), fault.InfoKey},
		{in.Set("k", value+"v"), fault.InfoValue},
		{in.Delete(""), fault.InfoKey},
		{pastEnd, fault.Arg},
	} {
		if fault.ClassOf(c.err) != c.want {
			t.Errorf("case %d: got %v, want %v", i, c.err, c.want)
		}
	}
	if _, ok := none.Get("k"); ok || none.Len() != 0 || none.Dup().Set("k", "v") != nil {
		t.Error("a nil Info is not an empty one")
	}
}
