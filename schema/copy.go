package schema

import "reflect"

// CopyFrom adds the values of another vector from start up to end, all at once. It reports false, and adds none, if
// they need converting or checking, or are too few for this to pay. AppendFrom then adds them one by one.
func (v *Vector) CopyFrom(from *Vector, start, end int) bool {
	const worthComparingTypes = 16
	if end-start < worthComparingTypes || v.typ.Nested() || !reflect.DeepEqual(v.typ, from.typ) {
		return false
	}
	switch v.layout {
	case asFloat:
		v.floats = append(v.floats, from.floats[start:end]...)
	case asClock:
		v.nanos, v.extras = append(v.nanos, from.nanos[start:end]...), append(v.extras, from.extras[start:end]...)
		v.ints = append(v.ints, from.ints[start:end]...)
	case asInt:
		v.ints = append(v.ints, from.ints[start:end]...)
	default:
		first, _ := from.span(start)
		data, shift := from.data[first:from.ends[end-1]], int32(len(v.data)-first)
		if len(v.data)+len(data) > maxVectorBytes {
			return false
		}
		v.data = append(v.data, data...)
		for _, at := range from.ends[start:end] {
			v.ends = append(v.ends, at+shift)
		}
	}
	if start < len(from.absent) {
		v.absent = append(v.absent, make([]bool, v.Len()-len(v.absent))...)
		v.absent = append(v.absent, from.absent[start:min(end, len(from.absent))]...)
	}
	v.nulls = append(v.nulls, from.nulls[start:end]...)
	return true
}
