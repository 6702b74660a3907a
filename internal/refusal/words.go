package refusal

// words is everything that the guard says in one language.
type words struct {
	Language string

	// The built-in messages.
	rateLimited, duplicate, blocked, blockedForGood string

	// The page's headings.
	waitTitle, duplicateTitle, blockedTitle, problemTitle string

	// The rest of the page.
	Unit       string // of the countdown
	Ready      string
	Back       string
	SendAgain  string
	BackHint   string
	ReloadHint string
}

var builtin = []words{{
	Language:       "en",
	rateLimited:    "You are posting too fast. Try again in {seconds} s.",
	duplicate:      "This text was already posted. Change it, or try again in {seconds} s.",
	blocked:        "Your address is blocked for now. Try again in {seconds} s.",
	blockedForGood: "Your address is blocked. Please contact the site's owner.",
	waitTitle:      "Please wait a moment",
	duplicateTitle: "Already posted",
	blockedTitle:   "Blocked",
	problemTitle:   "That did not go through",
	Unit:           "s",
	Ready:          "You can send it now.",
	Back:           "Back to my text",
	SendAgain:      "Send again",
	BackHint:       "Your browser's Back button returns to what you typed.",
	ReloadHint:     "When the time is up, reload this page to send it again.",
}, {
	Language:       "ja",
	rateLimited:    "投稿の間隔が短すぎます。あと {seconds} 秒お待ちください。",
	duplicate:      "同じ内容がすでに投稿されています。内容を変えるか、あと {seconds} 秒お待ちください。",
	blocked:        "このアドレスからの投稿は一時的に制限されています。あと {seconds} 秒お待ちください。",
	blockedForGood: "このアドレスからの投稿は制限されています。サイトの管理者にお問い合わせください。",
	waitTitle:      "少々お待ちください",
	duplicateTitle: "すでに投稿されています",
	blockedTitle:   "投稿が制限されています",
	problemTitle:   "送信できませんでした",
	Unit:           "秒",
	Ready:          "送信できるようになりました。",
	Back:           "入力画面に戻る",
	SendAgain:      "もう一度送信",
	BackHint:       "ブラウザの「戻る」ボタンで入力した内容に戻れます。",
	ReloadHint:     "時間が過ぎたら、このページを再読み込みすると再送信できます。",
}, {
	Language:       "th",
	rateLimited:    "คุณโพสต์เร็วเกินไป โปรดลองอีกครั้งใน {seconds} วินาที",
	duplicate:      "ข้อความนี้ถูกโพสต์ไปแล้ว โปรดแก้ไขข้อความ หรือลองอีกครั้งใน {seconds} วินาที",
	blocked:        "ที่อยู่ IP ของคุณถูกบล็อกชั่วคราว โปรดลองอีกครั้งใน {seconds} วินาที",
	blockedForGood: "ที่อยู่ IP ของคุณถูกบล็อก โปรดติดต่อผู้ดูแลเว็บไซต์",
	waitTitle:      "โปรดรอสักครู่",
	duplicateTitle: "โพสต์ไปแล้ว",
	blockedTitle:   "ถูกบล็อก",
	problemTitle:   "ส่งไม่สำเร็จ",
	Unit:           "วินาที",
	Ready:          "ส่งได้แล้ว",
	Back:           "กลับไปที่ข้อความ",
	SendAgain:      "ส่งอีกครั้ง",
	BackHint:       "กดปุ่มย้อนกลับของเบราว์เซอร์เพื่อกลับไปยังข้อความที่พิมพ์ไว้",
	ReloadHint:     "เมื่อครบเวลาแล้ว โหลดหน้านี้ใหม่เพื่อส่งอีกครั้ง",
}}

var builtinLanguages = func() *languages {
	tags := make([]string, len(builtin))
	for i := range builtin {
		tags[i] = builtin[i].Language
	}
	return newLanguages(tags)
}()

// refusal returns the page's heading and the built-in message for a code.
func (w *words) refusal(code string, endless bool) (title, text string) {
	switch {
	case code == Duplicate:
		return w.duplicateTitle, w.duplicate
	case code == Blocked && endless:
		return w.blockedTitle, w.blockedForGood
	case code == Blocked:
		return w.blockedTitle, w.blocked
	default:
		return w.waitTitle, w.rateLimited
	}
}

func builtinTexts(code string, endless bool) []Text {
	texts := make([]Text, len(builtin))
	for i := range builtin {
		_, text := builtin[i].refusal(code, endless)
		texts[i] = Text{builtin[i].Language, text}
	}
	return texts
}
