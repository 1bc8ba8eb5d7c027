// Package eval evaluates many properties for one FlowFile, so that their errors can be checked once.
package eval

import (
	"errors"

	"millrace/pkg/expr"
	"millrace/pkg/processor"
)

// Group is the properties that have been evaluated for Attrs. Err has all their errors.
type Group struct {
	Attrs expr.Attributes
	Err   error
}

// Note adds to Err.
func (g *Group) Note(err error) {
	if err != nil {
		g.Err = errors.Join(g.Err, err)
	}
}

// Get returns the value of a property, which means nothing if Err is then set.
func Get[T any](g *Group, property processor.Expr[T]) T {
	value, err := property.Eval(g.Attrs)
	g.Note(err)
	return value
}
