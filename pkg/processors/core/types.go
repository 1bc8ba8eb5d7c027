// Package core has the processors that make FlowFiles, and that change, log and route them by their attributes.
package core

import (
	"fmt"

	"millrace/pkg/flowfile"
	"millrace/pkg/processor"
)

// Types lists the components of this package.
var Types = []*processor.Type{
	GenerateFlowFile, UpdateAttribute, RouteOnAttribute, LogAttribute, LogMessage, CryptographicHashContent, HashContent,
	AttributesToCSV, UpdateCounter, DuplicateFlowFile, RetryFlowFile,
}

var (
	success = processor.Relationship{Name: "success", Doc: "Every FlowFile that was handled."}
	failure = processor.Relationship{Name: "failure", Doc: "A FlowFile that could not be handled, with the cause in error.message."}
)

// rollbackDifference applies to each processor that has no failure route.
const rollbackDifference = "A FlowFile on which an expression fails keeps its place at the head of the queue, with a bulletin; later ones do not overtake it."

// passAll runs handle on a batch and sends it all to success, or rolls back.
func passAll(s processor.Session, handle func(processor.FlowFile) error) error {
	for f := range s.Batch() {
		if err := handle(f); err != nil {
			return fmt.Errorf("FlowFile %s: %w", f.ID(), err)
		}
		s.Transfer(f, success)
	}
	return nil
}

func setAll(f processor.FlowFile, attrs []flowfile.Attr) {
	for _, a := range attrs {
		f.SetAttr(a.Name, a.Value)
	}
}
