// Package format numbers the layout in which the stores keep their rows.
package format

import "fmt"

// Version is the layout that this release reads and writes.
const Version = 1

// Check returns an error unless a store of the given version may be used.
func Check(version int) error {
	switch {
	case version > Version:
		return fmt.Errorf("it has format %d, written by a newer slowmode, and this one reads format %d: upgrade slowmode or use another store", version, Version)
	case version < Version:
		return fmt.Errorf("it has the unknown format %d: use another store", version)
	}
	return nil
}
