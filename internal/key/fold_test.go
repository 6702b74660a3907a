package key

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

func TestTextsThatAreTheSame(t *testing.T) {
	for _, group := range [][]string{
		{"Buy cheap pills 24/7", "buy  CHEAP\r\npills, 24 7!!!", "Ｂｕｙ　ｃｈｅａｐ　ｐｉｌｌｓ ２４７～", "b\u200bu\u00ady\ufeff\u3164 𝐜𝐡𝐞𝐚𝐩\u2800pills\U000E0041247"},
		{"ガンダム、大好き。", "ｶﾞﾝﾀﾞﾑ大好き", "カ\u3099ンタ゛ム「大好き」"},
		{"Việt", "vie\u0323\u0302t", "VIE\u0302\u0323T"},
		{"ปู่", "ป\u0e48\u0e39"},
		{"น้ำ", "น้\u0e4d\u0e32"},
		{"한글", "\u1112\u1161\u11ab\u1100\u1173\u11af"},
		{"ΟΔΟΣ", "οδος", "οδοσ"},
		{"Ꭰ", "ꭰ"},
		{"ساعات", "ساع\u0640\u0640ات"},
		{"\u07d2\u07de\u07cf", "\u07d2\u07fa\u07de\u07cf"},
		{"❤", "❤\ufe0f"},
		{"Hello \x83\x41 World", "hello,\x83\x41 world!"},
		{strings.Repeat("が", 5000), "!" + strings.Repeat("か\u3099", 5000)},
	} {
		want := valueKeys(t, "text:t", group[0])
		for _, text := range group[1:] {
			if got := valueKeys(t, "text:t", text); len(got) != 1 || !slices.Equal(got, want) {
				t.Errorf("%.40q differs from %.40q", text, group[0])
			}
		}
	}
}

func TestTextsThatDiffer(t *testing.T) {
	const flag, tagGB = "\U0001F3F4", "\U000E0067\U000E0062"
	seen := map[string]string{}
	for _, text := range []string{
		"こんにちは", "こんばんは", "はは", "ばば", "ぱぱ", "ハハ", "ビル", "ビール", "ﾊﾞﾊﾞ",
		"ป่า", "ป้า", "ปา", "ปี", "कल", "काल", "año", "ano", "привет", "مرحبا",
		"room 101", "room 102", "1+1", "1=1", "5$", "5€",
		"😀", "😢", "👍", "👍🏽", "🇯🇵", "🇹🇭", flag, flag + tagGB + "\U000E0065\U000E007F", flag + tagGB + "\U000E0073\U000E007F",
		// In Shift_JIS these end in A, a, [, \, @ and ].
		"\x83\x41", "\x83\x61", "\x83\x5b", "\x83\x5c", "\x83\x40", "\x83\x5d", "\xb1\x83\x41", "\xb1\x83\x61", "\xb1", "\xb2",
		"a" + strings.Repeat("x", 9000), "b" + strings.Repeat("x", 9000), strings.Repeat("x", 9000) + "a",
		"\xfe" + strings.Repeat("x", 9000), "\xfd" + strings.Repeat("x", 9000),
	} {
		keys := valueKeys(t, "text:t", text)
		if len(keys) != 1 {
			t.Fatalf("%.40q has no key", text)
		}
		if other, ok := seen[keys[0]]; ok {
			t.Errorf("%.40q collides with %.40q", text, other)
		}
		seen[keys[0]] = text
	}
}

func TestShortTextIsTiedToTheAddress(t *testing.T) {
	shared := func(by string, fields form) bool {
		return slices.Equal(requestKeys(t, by, source("192.0.2.1", fields, nil)), requestKeys(t, by, source("192.0.2.2", fields, nil)))
	}
	for _, char := range []string{"a. ", "が", "ｶﾞ", "한", "😀", "\x83\x41"} {
		if shared("text:t", form{"t": {strings.Repeat(char, 19)}}) || !shared("text:t", form{"t": {strings.Repeat(char, 20)}}) {
			t.Errorf("%q is not counted as one character", char)
		}
	}
	if !shared("text:title text:t", form{"t": {strings.Repeat("a", 20)}}) {
		t.Error("a missing title hides a long text")
	}
}

// Spacing, punctuation and Unicode's normal forms change no text's key.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"Hello", "ｶﾞｷﾞ", "\x83\x41", "a" + strings.Repeat("\u0301", 40), "\ufdfa", "\U0001F3F4\U000E0067"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := valueKeys(t, "text:t", text)
		if got := valueKeys(t, "text:t", " "+text+" !"); !slices.Equal(got, want) {
			t.Error("punctuation changed the key")
		}
		// U+0345, in some Greek letters, is the one mark that folds to a letter,
		// and a form breaks up runs of over 30 marks.
		decomposed := norm.NFD.String(text)
		if utf8.ValidString(text) && !strings.ContainsAny(decomposed, "\u0345\u034f") && len(text) < 30 &&
			!slices.Equal(valueKeys(t, "text:t", decomposed), want) {
			t.Error("decomposing changed the key")
		}
	})
}

func BenchmarkText(b *testing.B) {
	for name, sample := range map[string]string{
		"ascii":     "The quick brown fox, it is said, jumps over 13 lazy dogs. ",
		"japanese":  "今日はとても良い天気ですね。ガンダムのプラモデルを３つ買いました！",
		"thai":      "วันนี้อากาศดีมาก ไปเที่ยวกันไหม ",
		"shift_jis": "\x83\x4b\x83\x93\x83\x5f\x83\x80\x82\xcc",
		"marks":     "\u0301\u0323",
		"expanding": "\ufdfa",
	} {
		b.Run(name, func(b *testing.B) {
			text := []string{strings.Repeat(sample, 64<<10/len(sample))}
			keys, list := builder(b, "text:t"), new(List)
			b.SetBytes(int64(len(text[0])))
			b.ReportAllocs()
			for b.Loop() {
				_ = keys.FromValues(list, text)
			}
		})
	}
}
