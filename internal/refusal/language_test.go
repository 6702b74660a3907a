package refusal

import (
	"strings"
	"testing"
	"time"
)

func TestLanguageChoice(t *testing.T) {
	for _, c := range []struct{ offered, header, want string }{
		{"ja en", "", "en"},
		{"ja th", "", "ja"},
		{"ja th", "de", "ja"},
		{"ja en-GB", "de", "en-GB"},
		{"en  ja", "de", ""},
		{"en  ja", "en-US", "en"},
		{"en ja", "ja-JP", "ja"},
		{"en JA", "Ja_jp", "JA"},
		{"en ja th", "fr, th;q=0.5, ja;q=0.8", "ja"},
		{"en ja th", "th, ja", "th"},
		{"en ja th", "th ; Q=0.1 , ja ; q=0.2", "ja"},
		{"en ja", "en-GB, ja;q=0.9", "en"},
		{"en ja", "ja;q=0", "en"},
		{"en ja", "*, ja;q=0.5", "en"},
		{"en ja", "!!, ;;, en;q=NaN, en;q=x, ja;q=0.1", "ja"},
		{"en ja", "ja," + strings.Repeat("x-y-", 9000), "ja"},
		{"pt-BR pt", "pt-PT", "pt"},
		{"pt pt-BR", "pt-br", "pt-BR"},
		{"en pt-BR", "pt", "pt-BR"},
		{"zh-Hans zh-Hant", "zh-TW", "zh-Hant"},
		{"zh-TW zh-CN", "zh", "zh-CN"},
	} {
		var texts []Text
		for _, tag := range strings.Split(c.offered, " ") {
			texts = append(texts, Text{tag, tag})
		}
		a := New(RateLimited, "r", texts)
		for range 2 { // the second answer is the remembered one
			if got := decode(t, refuse(a, time.Second, "Accept-Language", c.header)).Message; got != c.want {
				t.Errorf("%q for %.40q: got %q, want %q", c.offered, c.header, got, c.want)
			}
		}
	}
}

func TestCheckLanguage(t *testing.T) {
	for _, tag := range []string{"en", "JA", "pt-BR", "pt_BR", "zh-Hant", "fil"} {
		if err := CheckLanguage(tag); err != nil {
			t.Error(err)
		}
	}
	for tag, remedy := range map[string]string{"": "such as", "japanese": "such as", "*": "such as", "und": "such as", "jp": "use ja"} {
		if err := CheckLanguage(tag); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%q: %v", tag, err)
		}
	}
}
