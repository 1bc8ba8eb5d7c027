package core

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"millrace/pkg/expr"
	"millrace/pkg/java/regex"
)

// deleteProperty is also the name by which a rule's action deletes attributes.
const deleteProperty = "Delete Attributes Expression"

// criteria are UpdateAttribute's advanced rules.
type criteria struct {
	rules []rule
	clone bool // Each matching rule gets a copy of the FlowFile, rather than all acting on one.
}

type rule struct {
	name       string
	conditions []*expr.Expression
	actions    []action
	deletes    *deletion
}

// deletion is a rule's pattern of attributes to delete.
type deletion struct {
	source *expr.Expression
	last   atomic.Pointer[regex.Regexp] // Spares compiling the same pattern for every FlowFile.
}

type action struct {
	attribute string
	value     *expr.Expression
}

func sets(actions []action, attribute string) bool {
	return slices.ContainsFunc(actions, func(a action) bool { return a.attribute == attribute })
}

type criteriaXML struct {
	XMLName xml.Name  `xml:"criteria"`
	Policy  string    `xml:"flowFilePolicy"`
	Rules   []ruleXML `xml:"rules"`
}

type ruleXML struct {
	Name       string   `xml:"name"`
	Conditions []string `xml:"conditions>expression"`
	Actions    []struct {
		Attribute string `xml:"attribute"`
		Value     string `xml:"value"`
	} `xml:"actions"`
}

func parseCriteria(text string, scope expr.Scope) (c criteria, err error) {
	if strings.TrimSpace(text) == "" {
		return c, nil
	}
	var doc criteriaXML
	if err := xml.Unmarshal([]byte(text), &doc); err != nil {
		return c, err
	}
	switch policy := strings.TrimSpace(doc.Policy); policy {
	case "", "USE_CLONE":
		c.clone = true
	case "USE_ORIGINAL":
	default:
		return c, fmt.Errorf("flowFilePolicy is %q; choose USE_CLONE or USE_ORIGINAL", policy)
	}
	for i, written := range doc.Rules {
		if strings.TrimSpace(written.Name) == "" {
			return c, fmt.Errorf("rule %d has no name; give it one", i+1)
		}
		r, err := written.compile(scope)
		if err != nil {
			return c, fmt.Errorf("rule %q: %w", written.Name, err)
		}
		c.rules = append(c.rules, r)
	}
	return c, nil
}

func (x ruleXML) compile(scope expr.Scope) (rule, error) {
	r := rule{name: x.Name}
	for _, text := range x.Conditions {
		condition, err := compileInScope(strings.TrimSpace(text), scope)
		if err != nil {
			return r, fmt.Errorf("condition %q: %w", text, err)
		}
		if !condition.IsBoolean() {
			return r, fmt.Errorf("condition %q: %s", text, wantBoolean)
		}
		r.conditions = append(r.conditions, condition)
	}
	for i, a := range x.Actions {
		switch value, err := compileInScope(a.Value, scope); {
		case a.Attribute == "":
			return r, fmt.Errorf("action %d names no attribute", i+1)
		case err != nil:
			return r, fmt.Errorf("%s: %w", a.Attribute, err)
		case a.Attribute == deleteProperty:
			r.deletes = &deletion{source: value}
		default:
			r.actions = append(r.actions, action{a.Attribute, value})
		}
	}
	return r, nil
}

func compileInScope(text string, scope expr.Scope) (*expr.Expression, error) {
	text, err := expr.ExpandParameters(text, true, scope.Parameter)
	if err != nil {
		return nil, err
	}
	return expr.Compile(text, scope)
}

// match appends the rules whose conditions all hold.
func (c criteria) match(matched []rule, attrs expr.Attributes, options expr.Options) ([]rule, error) {
next:
	for _, r := range c.rules {
		for _, condition := range r.conditions {
			if result, err := condition.EvalWith(attrs, options); err != nil {
				return nil, fmt.Errorf("rule %q: %w", r.name, err)
			} else if result != "true" {
				continue next
			}
		}
		matched = append(matched, r)
	}
	return matched, nil
}

func (d *deletion) pattern(attrs expr.Attributes) (*regex.Regexp, error) {
	text, err := d.source.Eval(attrs)
	if err != nil {
		return nil, err
	}
	if last := d.last.Load(); last != nil && last.String() == text {
		return last, nil
	}
	pattern, err := regex.Compile(text)
	if err == nil {
		d.last.Store(pattern)
	}
	return pattern, err
}
