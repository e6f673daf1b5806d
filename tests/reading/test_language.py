import pytest

from sightcheck.reading.language import is_english

ENGLISH = [
    "",
    "dog, bench",
    "Dog.",
    "lake, mountain, sky, cloud, grass, tree, sun, road",
    "Snowy mountain peaks glowing under golden light",
    "Brown dog sleeping wooden bench",
    "Man in a café",
    "Pico de gallo on a plate.",
    'A sign reads "Défense de stationner devant la porte de la gare".',
    "A bus under a sign that reads 東京駅前.",
    "A shop called «Продукты и напитки» behind a car.",
    "A woman walks by the Arc de Triomphe de la Place de l'Étoile with a dog.",
    '{"objects": ["dog", "bench"]}',
]
OTHER = [
    "Un chien est assis sur un banc.",
    "Un bus orange.",
    "L'image montre une pizza sur une table, à côté d'un train.",
    "Ein Hund sitzt in einem Bus.",
    "Das Bild zeigt zwei Katzen.",
    "Un perro junto a la mesa.",
    "La imagen muestra a un hombre con una pizza.",
    "Um cachorro está sentado no banco.",
    "Un cane è seduto in una macchina.",
    "Er is een hond in de auto.",
    "Pies siedzi na ławce w parku.",
    "Bankta oturan bir köpek var.",
    "Koira istuu puisella penkillä puistossa.",
    "Seekor anjing duduk di bangku.",
    "Một con chó đang ngồi trên ghế.",
    "Txakur bat parkeko bankuan eserita dago gaur goizean.",
    "一只狗坐在长椅上。",
    "图中有一只dog坐在bench上。",
    '"一只狗坐在长椅上。"',
    "犬がベンチに座っています。",
    "개가 벤치에 앉아 있습니다.",
    "Собака сидит на скамейке.",
    "كلب يجلس على مقعد",
    "एक कुत्ता बेंच पर बैठा है।",
    "สุนัขนั่งอยู่บนม้านั่ง",
]


@pytest.mark.parametrize("text", ENGLISH)
def test_english(text):
    assert is_english(text)


@pytest.mark.parametrize("text", OTHER)
def test_another_language(text):
    assert not is_english(text)


def test_a_caption_that_loops_on_nouns_is_still_english():
    assert is_english("a room with a green sofa in the center " + "retro home decor ideas, " * 60)
