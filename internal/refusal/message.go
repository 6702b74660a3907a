package refusal

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"
)

// partsHeader lets the browser script tell the wait from a message's other numbers.
// It lists the lengths, in UTF-16 units, of the text around each wait, and is sent
// only with a message that has digits of its own.
const partsHeader = "Slowmode-Message-Parts"

// catalog is one message in each of its languages.
type catalog struct {
	messages  []message
	languages *languages
}

func newCatalog(code, rule string, texts []Text) *catalog {
	c := &catalog{messages: make([]message, len(texts))}
	tags := make([]string, len(texts))
	for i, text := range texts {
		m := &c.messages[i]
		m.language = text.Language
		m.parts = strings.Split(text.Text, "{seconds}")
		m.json = jsonPieces(code, rule, m.parts)
		if strings.ContainsAny(text.Text, "0123456789") {
			m.partLengths = []string{partLengths(m.parts)}
		}
		tags[i] = text.Language
	}
	c.languages = newLanguages(tags)
	return c
}

// message is a text, cut wherever the wait goes.
type message struct {
	language    string
	parts       []string // the text is these, joined by the wait
	json        []string // and so is the JSON answer
	partLengths []string // the value of partsHeader, if it is needed
}

func jsonPieces(code, rule string, parts []string) []string {
	const cut = "\x00" // never in encoded JSON
	escaped := make([]string, len(parts))
	for i, part := range parts {
		quoted := encodeJSON(part)
		escaped[i] = quoted[1 : len(quoted)-1]
	}
	text := `"` + strings.Join(escaped, cut) + `"`
	return strings.Split(`{"success":false,"code":`+encodeJSON(code)+`,"rule":`+encodeJSON(rule)+
		`,"remaining_seconds":`+cut+`,"message":`+text+`,"error":`+text+`}`, cut)
}

func encodeJSON[T string | []string](value T) string {
	encoded, _ := json.Marshal(value) // strings always encode
	return string(encoded)
}

func partLengths(parts []string) string {
	lengths := make([]string, len(parts))
	for i, part := range parts {
		lengths[i] = strconv.Itoa(len(utf16.Encode([]rune(part))))
	}
	return strings.Join(lengths, ",")
}

var buffers = sync.Pool{New: func() any {
	buffer := make([]byte, 0, 512)
	return &buffer
}}

func (m *message) writeJSON(w http.ResponseWriter, status int, seconds string) {
	if m.partLengths != nil {
		w.Header()[partsHeader] = m.partLengths
	}
	writeHead(w, status, jsonType)

	buffer := buffers.Get().(*[]byte)
	body := append((*buffer)[:0], m.json[0]...)
	for _, piece := range m.json[1:] {
		body = append(append(body, seconds...), piece...)
	}
	_, _ = w.Write(body)
	*buffer = body
	buffers.Put(buffer)
}
