package slack

import "testing"

func TestAnIDNeedsNoDigit(t *testing.T) {
	for name, want := range map[string]string{
		"CKTSXQKQS": "CKTSXQKQS", "slack:UJHMBRTPE": "UJHMBRTPE", "<@UJHMBRTPE|ana>": "UJHMBRTPE", "#C0FINANCE": "C0FINANCE",
		"#GENERAL": "", "@Dominique": "",
	} {
		var got string
		if match := idPattern.FindStringSubmatch(name); match != nil {
			got = match[1]
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}
