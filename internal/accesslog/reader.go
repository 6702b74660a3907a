// Package accesslog reads the access logs of nginx, Apache and Caddy.
package accesslog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is the size of the blocks that are read. A longer line is a bad one.
const maxLine = 1 << 20

// Entry is one logged request. It is valid until the next line is read.
type Entry struct {
	// Time is in Unix milliseconds.
	Time int64
	// Request has no body. Its Host is empty unless the log names one, and its
	// RemoteAddr may be a host name.
	Request http.Request
	Status  int
}

// Line is one line of a log: an Entry, or else the reason why not.
type Line struct {
	Number int
	Text   string
	Entry  *Entry
	Err    error
}

var (
	errTooLong = errors.New("the line is longer than 1 MiB")
	errFormat  = errors.New("not in the common, combined or Caddy JSON format")
	errTime    = errors.New("the time is unreadable")
	errRequest = errors.New("what was logged is not a valid HTTP request")
)

// Read calls each for every line of a plain or gzipped log that is not blank,
// until each returns an error. Formats may be mixed.
func Read(r io.Reader, each func(Line) error) error {
	text, err := decode(r)
	if err != nil {
		return err
	}
	p := parser{header: http.Header{}}
	blocks := bufio.NewScanner(text)
	blocks.Buffer(make([]byte, maxLine), maxLine)
	blocks.Split(splitBlocks)
	number, unfinished := 0, false
	for blocks.Scan() {
		block := blocks.Text()
		if strings.Contains(block, "\r") {
			block = strings.ReplaceAll(strings.ReplaceAll(block, "\r\n", "\n"), "\r", "\n")
		}
		for text := range strings.Lines(block) {
			// Rotating a log by truncation can leave NULs before its first line.
			if text = strings.TrimLeft(text, "\x00"); text == "" {
				continue
			}
			continued := unfinished
			if unfinished = len(text) == maxLine && !strings.HasSuffix(text, "\n"); continued {
				continue
			}
			number++
			// Joining files leaves byte order marks inside.
			line := Line{Number: number, Text: strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))}
			if line.Text == "" {
				continue
			}
			if line.Err = errTooLong; !unfinished {
				line.Entry, line.Err = p.parse(line.Text)
			}
			if err := each(line); err != nil {
				return err
			}
		}
	}
	if errors.Is(blocks.Err(), io.ErrUnexpectedEOF) {
		return fmt.Errorf("the compressed data is cut short after line %d", number)
	}
	return blocks.Err()
}

func decode(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	r = buffered
	if string(magic) == "\x1f\x8b" {
		if r, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), nil
}

// splitBlocks yields many whole lines at once, so that they share one string.
func splitBlocks(data []byte, atEOF bool) (advance int, block []byte, err error) {
	if len(data) == 0 || len(data) < maxLine && !atEOF {
		return 0, nil, nil
	}
	end := bytes.LastIndexByte(data, '\n') + 1
	if end == 0 {
		end = bytes.LastIndexByte(data, '\r') + 1
	}
	if end == 0 {
		end = len(data)
	}
	return end, data[:end], nil
}

// A parser reads lines into the one Entry that it reuses.
type parser struct {
	entry  Entry
	header http.Header
	values []string // room for those of header
	clock  clock
}

// setHeader gives the entry the values from p.values[start] on.
func (p *parser) setHeader(name string, start int) {
	p.header[name] = slices.Clip(p.values[start:])
}

func (p *parser) parse(line string) (*Entry, error) {
	clear(p.header)
	p.values = p.values[:0]
	p.entry = Entry{Request: http.Request{Header: p.header, Body: http.NoBody}}
	parse := p.parseCommon
	if line[0] == '{' {
		parse = p.parseCaddy
	}
	if err := parse(line); err != nil {
		return nil, err
	}
	if p.entry.Time < earliest || p.entry.Time > latest {
		return nil, errTime
	}
	// What net/http would not accept never reaches a rule.
	r := &p.entry.Request
	var err error
	if r.URL, err = url.ParseRequestURI(r.RequestURI); err != nil || !httpguts.ValidHeaderFieldName(r.Method) {
		return nil, errRequest
	}
	if r.URL.Host != "" {
		r.Host = r.URL.Host
	}
	return &p.entry, nil
}
