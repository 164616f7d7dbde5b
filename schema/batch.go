package schema

// Batch is a run of rows in the order in which they must take effect.
type Batch struct {
	Vectors []*Vector
	// Deletes has an entry for each row: whether it removes its key. Such a row
	// has only its key, and perhaps its version.
	Deletes []bool
}

// Len counts the rows.
func (b *Batch) Len() int { return len(b.Deletes) }

// Truncate keeps the first n rows.
func (b *Batch) Truncate(n int) {
	b.Deletes = b.Deletes[:n]
	for _, v := range b.Vectors {
		v.Truncate(n)
	}
}
