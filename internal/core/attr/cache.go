package attr

import (
	"slices"
	"sync"
)

// A Cache holds the attributes of one object. The zero value is empty, and safe for
// concurrent use. The object that methods take is what callbacks are told.
type Cache struct {
	mu      sync.Mutex
	entries []entry // the oldest first
}

type entry struct {
	key      *Key
	value    uintptr
	dropping bool // its Delete is running
}

func (c *Cache) find(k *Key) int {
	return slices.IndexFunc(c.entries, func(e entry) bool { return e.key == k })
}

// Get returns the value stored under a key.
func (c *Cache) Get(k *Key) (value uintptr, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.find(k); i >= 0 {
		return c.entries[i].value, true
	}
	return 0, false
}

// Set stores a value, after deleting any old one.
func (c *Cache) Set(object uintptr, k *Key, value uintptr) error {
	k.use(1) // first, since the old value may be all that keeps the key alive
	if err := c.Delete(object, k); err != nil {
		k.use(-1)
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.find(k); i >= 0 { // a callback or another thread got there first
		c.entries[i].value = value
		k.use(-1)
	} else {
		c.entries = append(c.entries, entry{key: k, value: value})
	}
	return nil
}

// Delete drops the value under a key, if there is one. The value can be read until its
// callback returns, and stays if that fails.
func (c *Cache) Delete(object uintptr, k *Key) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.find(k)
	if i < 0 || c.entries[i].dropping {
		return nil
	}
	if k.Delete != nil {
		value := c.entries[i].value
		c.entries[i].dropping = true
		c.mu.Unlock()
		err = k.Delete(object, k.id, value)
		c.mu.Lock()
		i = c.find(k)
		c.entries[i].dropping = false
	}
	if err == nil {
		c.entries = slices.Delete(c.entries, i, i+1)
		k.use(-1)
	}
	return err
}

// Clear deletes all values, the newest first, and stops at a callback that fails.
func (c *Cache) Clear(object uintptr) error {
	for k := c.newest(); k != nil; k = c.newest() {
		if err := c.Delete(object, k); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cache) newest() *Key {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range slices.Backward(c.entries) {
		if !e.dropping {
			return e.key
		}
	}
	return nil
}

// CopyTo fills the cache of a duplicate of the object, by the keys' Copy callbacks. If one
// fails, it deletes the values copied so far.
func (c *Cache) CopyTo(object uintptr, to *Cache, duplicate uintptr) error {
	c.mu.Lock()
	entries := slices.Clone(c.entries)
	c.mu.Unlock()
	for _, e := range entries {
		value, ok := c.Get(e.key) // an earlier callback may have changed it
		if !ok || e.key.Copy == nil {
			continue
		}
		copied, keep, err := e.key.Copy(object, e.key.id, value)
		if err == nil && keep {
			err = to.Set(duplicate, e.key, copied)
		}
		if err != nil {
			to.discard(duplicate)
			return err
		}
	}
	return nil
}

// discard is Clear for an object that is lost whatever its callbacks say.
func (c *Cache) discard(object uintptr) {
	for _, e := range slices.Backward(slices.Clone(c.entries)) {
		if c.Delete(object, e.key) != nil {
			e.key.use(-1)
		}
	}
	c.entries = nil
}
