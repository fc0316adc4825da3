package datatype

// A part is a stretch of a signature: count items of a type that holds data.
type part struct {
	count int
	of    *Type
}

// Items returns how many items of the type make the given number of packed bytes.
// It reports false if the last item is incomplete.
func (t *Type) Items(bytes int) (int, bool) {
	if t.size == 0 {
		return 0, bytes == 0
	}
	return bytes / t.size, bytes%t.size == 0
}

// Elements returns how many basic elements the first bytes of a stream of the type hold.
// It reports false if the last element is incomplete.
func (t *Type) Elements(bytes int) (int, bool) {
	return t.convert(bytes, (*Type).Size, (*Type).elementCount)
}

// ElementBytes is the inverse of Elements. It reports false if the type has too few
// elements, or the result is too large for an int.
func (t *Type) ElementBytes(elements int) (int, bool) {
	return t.convert(elements, (*Type).elementCount, (*Type).Size)
}

func (t *Type) elementCount() int { return t.elements }

// convert turns the length of a stream's beginning from one measure into another.
func (t *Type) convert(rest int, from, to func(*Type) int) (int, bool) {
	var c checked
	total := 0
	for rest > 0 && t.size > 0 {
		total = c.add(total, c.mul(rest/from(t), to(t)))
		rest %= from(t)
		if len(t.parts) == 0 {
			break
		}
		for _, p := range t.parts {
			if t = p.of; rest < p.count*from(t) {
				break
			}
			total = c.add(total, p.count*to(t))
			rest -= p.count * from(t)
		}
	}
	return total, rest == 0 && !c.overflow
}

// Pair returns the two basic types of a type that has exactly two elements.
func (t *Type) Pair() (value, index *Type, ok bool) {
	if t.elements != 2 {
		return nil, nil, false
	}
	for len(t.parts) == 1 && t.parts[0].count == 1 {
		t = t.parts[0].of
	}
	return t.parts[0].of, t.parts[len(t.parts)-1].of, true
}
