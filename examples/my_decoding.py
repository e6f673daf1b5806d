"""Your own decoding method: sightcheck run pope --model py:examples.my_decoding:answer"""

from transformers import AutoModelForImageTextToText, AutoProcessor

NAME = "HuggingFaceTB/SmolVLM-256M-Instruct"
processor = AutoProcessor.from_pretrained(NAME, do_image_splitting=False)
model = AutoModelForImageTextToText.from_pretrained(NAME, dtype="float32")


def answer(image, prompt, max_new_tokens, penalty=1.2):  # --model-arg penalty=1.5
    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}]
    text = processor.apply_chat_template(chat, add_generation_prompt=True)
    inputs = processor(text=text, images=[image], return_tensors="pt")
    tokens = model.generate(**inputs, max_new_tokens=max_new_tokens, repetition_penalty=penalty)
    return processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
