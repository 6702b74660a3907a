package match

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// A jsonCharset turns the pieces of a JSON body into UTF-8 without a byte order
// mark. Like the parsers of Python and Java it tells UTF-16 and UTF-32 by the
// first four bytes, which is less than any document with a field has.
type jsonCharset struct {
	known   bool
	text    bytes.Buffer
	decoder io.Writer // into text; nil for UTF-8
}

// toUTF8 returns text that is valid until the next call.
func (c *jsonCharset) toUTF8(data []byte) []byte {
	if !c.known {
		if c.text.Len() > 0 || len(data) < 4 {
			c.text.Write(data)
			if c.text.Len() < 4 {
				return nil
			}
			data = bytes.Clone(c.text.Bytes())
		}
		c.known = true
		wide := wideEncoding(data)
		if wide == nil {
			return bytes.TrimPrefix(data, []byte("\uFEFF"))
		}
		c.decoder = transform.NewWriter(&c.text, wide.NewDecoder())
	}
	if c.decoder == nil {
		return data
	}
	c.text.Reset()
	_, _ = c.decoder.Write(data) // these decoders replace what they cannot read
	return c.text.Bytes()
}

func wideEncoding(start []byte) encoding.Encoding {
	switch {
	case start[0] == 0 && start[1] == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case start[2] == 0 && start[3] == 0:
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case start[0] == 0 || string(start[:2]) == "\xFE\xFF":
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case start[1] == 0 || string(start[:2]) == "\xFF\xFE":
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	}
	return nil
}
