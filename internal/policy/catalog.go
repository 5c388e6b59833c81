package policy

// Args is a pointer to the struct that holds a strategy's arguments.
//
// Fields with a json tag are the arguments; embedded structs are inlined. A
// list of scalars is a set, and arrives sorted. These tags add to the type:
//
//	enum:"a,b"      the only values, of a string or of a list's items
//	min:"1"         the least value of a number; without it, zero
//	alias:"name"    another key, read as this one with a warning
//	of:"nodes"      a Selector that selects nodes
//	empty:"kept"    an empty list is not the same as none
//	harmless:"true" leaving it out never evicts more, so a misspelt or
//	                misplaced key is a warning where it would be an error
type Args interface {
	// Check reports what the types and tags cannot, and may normalise the value.
	Check(r *Report)
}

// defaulter is implemented by settings whose defaults are not all zero.
// SetDefaults runs before decoding, so that an explicit zero overrides it.
type defaulter interface {
	SetDefaults()
}

// Point is the list under a profile's plugins that enables a strategy.
type Point string

// The two points that take strategies.
const (
	Deschedule Point = "deschedule"
	Balance    Point = "balance"
)

// Entry describes one strategy to the loader.
type Entry struct {
	Name  string
	Point Point
	// New returns the strategy's arguments at their defaults.
	New func() Args
}

// NewEntry describes the strategy whose arguments are a T. If *T has a
// SetDefaults method, it supplies the defaults.
func NewEntry[T any, P interface {
	*T
	Args
}](name string, point Point) Entry {
	return Entry{Name: name, Point: point, New: func() Args {
		var args Args = P(new(T))
		if d, ok := args.(defaulter); ok {
			d.SetDefaults()
		}
		return args
	}}
}

// Catalog lists the strategies that a policy may enable.
type Catalog []Entry
