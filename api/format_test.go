package api

import (
	"testing"
	"time"
)

func TestNiFisSpellings(t *testing.T) {
	r := &rig{T: t}
	r.equal(each([]int64{0, 1024, 1025, 1228800, 3 << 29}, sizeText), []string{"0 bytes", "1,024 bytes", "1 KB", "1.17 MB", "1.5 GB"})
	r.equal(durationText(25*time.Hour+61*time.Second+308*time.Millisecond), "25:01:01.308")
	for _, text := range []string{"12/31/2026 06:00:00 UTC", "12/31/2026 06:00:00.000 UTC", "12/31/2026 08:00:00 GMT+02:00", "12/31/2026 01:00:00 -0500", "2026-12-31T07:00:00+01:00"} {
		parsed, err := parseTime("it", text)
		r.equal([]any{momentText(parsed), err}, []any{"12/31/2026 06:00:00.000 UTC", nil})
	}
	if _, err := parseTime("it", "12/31/2026 06:00:00 XST"); err == nil {
		t.Error("an unknown zone was taken for UTC")
	}
}
