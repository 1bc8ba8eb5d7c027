package http

import (
	"strings"
	"testing"

	"millrace/pkg/processor/processortest"
)

func TestWrongSettingsAreExplained(t *testing.T) {
	for want, s := range map[string]step{
		"must start with http":      {Invoke, props{"HTTP URL": "me:hunter2@127.0.0.1"}},
		"is not supported":          {Invoke, props{"HTTP URL": "http://127.0.0.1", "Digest Authentication": "true"}},
		"cannot be the name of a":   {Invoke, props{"HTTP URL": "http://127.0.0.1", "Read Time Out": "1 sec"}},
		"the content needs a name":  {Invoke, props{"HTTP URL": "http://127.0.0.1", "post:form:a": "b"}},
		"REQUIRED, which needs TLS": {Listen, props{"Listening Port": "1", "Hostname": "127.0.0.1", "Client Authentication": "REQUIRED"}},
	} {
		if got := processortest.Problems(t, s.kind, s.settings); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyInvokeTakesFormFields(t *testing.T) {
	got := processortest.Problems(t, Get, processortest.Props{"URL": "http://127.0.0.1/", "Filename": "a", "post:form:x": "1"})
	if want := `"post:form:x", and it cannot be the name of a header`; !strings.Contains(got, want) {
		t.Errorf("the problems are %q, want %q", got, want)
	}
}

func TestEveryPropertyOfNiFisIsDeclared(t *testing.T) {
	processortest.WantProperties(t, Types, "testdata/catalog.jsonl")
}
