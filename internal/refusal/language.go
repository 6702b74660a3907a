package refusal

import (
	"fmt"
	"hash/maphash"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/text/language"
)

// maxAcceptLanguage bounds the work that one header can cause. Browsers send far less.
const maxAcceptLanguage = 256

// CheckLanguage reports whether tag can name the language of a Text.
func CheckLanguage(tag string) error {
	if _, ok := parseLocale(tag); ok {
		return nil
	}
	if strings.EqualFold(tag, "jp") {
		return fmt.Errorf("%q is a country, not a language; use ja", tag)
	}
	return fmt.Errorf("%q is not a language; use a language code such as en, ja, th or pt-BR", tag)
}

// locale is a language tag, with its likely script filled in.
type locale struct {
	base   language.Base
	script language.Script
	region language.Region // zero unless the tag names one
}

func parseLocale(text string) (locale, bool) {
	tag, err := language.Parse(text)
	base, _, region := tag.Raw()
	script, _ := tag.Script()
	return locale{base, script, region}, err == nil && base != language.Base{}
}

// fit rates l for a reader of want. It is 0 for another language.
func (l locale) fit(want locale) int {
	if l.base != want.base {
		return 0
	}
	fit := 1
	if l.script == want.script {
		fit += 4
	}
	switch l.region {
	case want.region:
		fit += 2
	case language.Region{}:
		fit++
	}
	return fit
}

// languages chooses among the languages on offer by Accept-Language,
// and remembers its choice for the headers that it has seen lately.
type languages struct {
	offered  []locale
	fallback int
	seed     maphash.Seed
	recent   [32]atomic.Pointer[choice]
}

type choice struct {
	header string
	index  int
}

// newLanguages falls back to the tag "", else to English, else to the first.
func newLanguages(tags []string) *languages {
	l := &languages{offered: make([]locale, len(tags)), seed: maphash.MakeSeed()}
	for i, tag := range tags {
		l.offered[i], _ = parseLocale(tag)
	}
	if l.fallback = slices.Index(tags, ""); l.fallback < 0 {
		l.fallback = max(l.closest("en"), 0)
	}
	return l
}

// pick returns the index of the language for r.
func (l *languages) pick(r *http.Request) int {
	if len(l.offered) == 1 {
		return 0
	}
	header := strings.Join(r.Header["Accept-Language"], ",")
	if header == "" {
		return l.fallback
	}
	header = header[:min(len(header), maxAcceptLanguage)]
	slot := &l.recent[maphash.String(l.seed, header)%uint64(len(l.recent))]
	c := slot.Load()
	if c == nil || c.header != header {
		c = &choice{strings.Clone(header), l.negotiate(header)}
		slot.Store(c)
	}
	return c.index
}

// negotiate passes over malformed entries, where language.ParseAcceptLanguage would give up.
func (l *languages) negotiate(header string) int {
	best, bestWeight := l.fallback, 0.0
	for entry := range strings.SplitSeq(header, ",") {
		tag, weight := weighted(entry)
		if weight <= bestWeight {
			continue
		}
		if tag == "*" {
			best, bestWeight = l.fallback, weight
		} else if i := l.closest(tag); i >= 0 {
			best, bestWeight = i, weight
		}
	}
	return best
}

// closest returns the index of the best fit for tag, or -1 if its language is not on offer.
func (l *languages) closest(tag string) int {
	best, bestFit := -1, 0
	if want, ok := parseLocale(tag); ok {
		for i, offered := range l.offered {
			if fit := offered.fit(want); fit > bestFit {
				best, bestFit = i, fit
			}
		}
	}
	return best
}

// weighted splits an entry of an Accept header, such as "ja;q=0.8". A malformed weight is 0.
func weighted(entry string) (value string, weight float64) {
	value, parameters, _ := strings.Cut(entry, ";")
	value = strings.TrimSpace(value)
	for parameter := range strings.SplitSeq(parameters, ";") {
		name, number, _ := strings.Cut(parameter, "=")
		if strings.EqualFold(strings.TrimSpace(name), "q") {
			if q, err := strconv.ParseFloat(strings.TrimSpace(number), 64); err == nil && q > 0 {
				return value, min(q, 1)
			}
			return value, 0
		}
	}
	return value, 1
}
