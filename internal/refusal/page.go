package refusal

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyleSource string
	//go:embed page.js
	pageScriptSource string

	pageTemplate = template.Must(template.New("page").Parse(compact(pageSource)))
	pageStyle    = compact(pageStyleSource)
	pageScript   = compact(pageScriptSource)

	htmlType = []string{"text/html; charset=utf-8"}

	// The page loads nothing, since behind a front server the guard may not be reachable by URL.
	// There is no form-action, which would also forbid the reload that sends a form again.
	pagePolicy = []string{"default-src 'none'; base-uri 'none'" +
		"; style-src " + policyHash(pageStyle) + "; script-src " + policyHash(pageScript)}
)

func policyHash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// page is what page.html shows. Nothing in it comes from the request.
type page struct {
	*words
	Title           string
	Parts           []string // the message is these, joined by Seconds
	MessageLanguage string
	Seconds         string
	Countdown       bool
	Resend          bool
}

func (page) Style() template.CSS { return template.CSS(pageStyle) }
func (page) Script() template.JS { return template.JS(pageScript) }

func wantsPage(r *http.Request) bool {
	for _, line := range r.Header["Accept"] {
		if !strings.Contains(line, "h") && !strings.Contains(line, "H") {
			continue // the quick way out for */* and the usual JSON types
		}
		for entry := range strings.SplitSeq(line, ",") {
			if mediaType, weight := weighted(entry); strings.EqualFold(mediaType, "text/html") {
				return weight > 0
			}
		}
	}
	return false
}

func writeRefusalPage(w http.ResponseWriter, r *http.Request, code string, m *message, seconds string, endless bool) {
	p := page{
		words:           &builtin[builtinLanguages.pick(r)],
		Parts:           m.parts,
		MessageLanguage: m.language,
		Seconds:         seconds,
		Countdown:       !endless,
		Resend:          !endless && fromOwnSite(r),
	}
	p.Title, _ = p.refusal(code, endless)
	p.write(w, http.StatusTooManyRequests)
}

func writeProblemPage(w http.ResponseWriter, r *http.Request, status int, cause string) {
	p := page{words: &builtin[builtinLanguages.pick(r)], Parts: []string{cause}, MessageLanguage: "en"}
	p.Title = p.problemTitle
	p.write(w, status)
}

var crossOrigin http.CrossOriginProtection

// fromOwnSite is false if another site made the browser send r. Such a request must not
// get a "send again" button: the repeat would pass for the site's own, and so get past
// the app's defences against forged requests.
func fromOwnSite(r *http.Request) bool {
	asWrite := *r
	asWrite.Method = http.MethodPost // some apps write on GET
	return crossOrigin.Check(&asWrite) == nil
}

func (p page) write(w http.ResponseWriter, status int) {
	var body bytes.Buffer
	_ = pageTemplate.Execute(&body, p) // a fixed template, into memory
	w.Header()["Content-Security-Policy"] = pagePolicy
	writeHead(w, status, htmlType)
	_, _ = w.Write(body.Bytes())
}
