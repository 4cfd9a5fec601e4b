"""All that the simulated model knows."""

PARAGRAPH = (
    "I checked with the hotel this morning. They can move us to the room by the river on Friday, "
    "but we would have to check out by ten on Sunday, so let's take the earlier train home."
)

ENGLISH_TO_THAI = {
    PARAGRAPH: (
        "เมื่อเช้าถามโรงแรมแล้ว เขาย้ายเราไปห้องริมแม่น้ำวันศุกร์ได้ "
        "แต่วันอาทิตย์ต้องเช็กเอาต์ก่อนสิบโมง งั้นเรานั่งรถไฟเที่ยวที่เร็วกว่ากลับบ้านกันนะ"
    ),
    "ok?": "โอเคไหม",
    "Hello": "สวัสดี",
    "Thank you": "ขอบคุณ",
    "Have you eaten yet?": "กินข้าวหรือยัง",
    "Where shall we meet?": "เจอกันที่ไหนดี",
    "I'm on my way": "กำลังไป",
    "The traffic is terrible": "รถติดมาก",
    "No problem": "ไม่เป็นไร",
    "See you tomorrow": "เจอกันพรุ่งนี้",
    "Please bring an umbrella": "เอาร่มมาด้วยนะ",
    "I'll be there in ten minutes": "อีกสิบนาทีถึง",
    "Good night": "ฝันดี",
}

# What the other chats of the demo say.
SMALL_TALK = {
    "The delivery comes at two": "ของจะมาส่งตอนบ่ายสอง",
    "Can someone open the gate?": "ใครช่วยเปิดประตูให้หน่อยได้ไหม",
    "It's raining here": "ที่นี่ฝนตก",
    "How much is it?": "ราคาเท่าไหร่",
    "Done": "เสร็จแล้ว",
    "Not spicy, please": "ขอไม่เผ็ดนะ",
    "The water will be off tomorrow from nine until noon, so please fill a bucket tonight": (
        "พรุ่งนี้น้ำจะไม่ไหลตั้งแต่เก้าโมงถึงเที่ยง คืนนี้ช่วยรองน้ำใส่ถังไว้ด้วยนะ"
    ),
}

_PAIRS = (ENGLISH_TO_THAI | SMALL_TALK).items()
_ANSWERS = {english.lower(): thai for english, thai in _PAIRS} | {thai: en for en, thai in _PAIRS}


def translate(text: str) -> str:
    return _ANSWERS.get(text.strip().lower(), f"[simulated] {text}")
