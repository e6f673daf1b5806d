"""Chinese statements, in answer to a Chinese question or to an English one about a COCO object."""

import re

_HAN = re.compile(r"[\u4e00-\u9fff]")
_NEGATION = re.compile(r"没有|没|不是|不存在|不包含|看不到|未|不(?!仅|但|过|同|错)|并非")
_SLIGHT = re.compile(
    r"[这那该]?[张幅个]?(?:图片|图像|照片|画面|图)[中里上]?面?|是否|有没有|是不是|请问|"
    r"[一这那][只个辆把张条位台些]|存在|包含|看到|发现|任何|可以|确实|发生|[吗呢的了有是我并\W]"
)
_LISTED = """
    person=人, bicycle=自行车, car=汽车, motorcycle=摩托车, airplane=飞机, bus=公交车,
    train=火车, truck=卡车, boat=船, bench=长椅, bird=鸟, cat=猫, dog=狗, horse=马, sheep=羊,
    cow=牛, elephant=大象, bear=熊, zebra=斑马, giraffe=长颈鹿, backpack=背包, umbrella=伞,
    handbag=手提包, tie=领带, suitcase=行李箱, frisbee=飞盘, kite=风筝, skateboard=滑板,
    surfboard=冲浪板, bottle=瓶子, cup=杯子, fork=叉子, knife=刀, spoon=勺子, bowl=碗,
    banana=香蕉, apple=苹果, sandwich=三明治, orange=橙子, broccoli=西兰花, carrot=胡萝卜,
    pizza=披萨, donut=甜甜圈, cake=蛋糕, chair=椅子, couch=沙发, bed=床, toilet=马桶, tv=电视,
    laptop=笔记本电脑, mouse=鼠标, remote=遥控器, keyboard=键盘, microwave=微波炉, oven=烤箱,
    toaster=烤面包机, sink=水槽, refrigerator=冰箱, book=书, clock=钟, vase=花瓶, scissors=剪刀,
    toothbrush=牙刷, dining table=餐桌, cell phone=手机, traffic light=红绿灯, potted plant=盆栽,
    teddy bear=泰迪熊
"""
_NAMES = dict(entry.strip().split("=") for entry in _LISTED.split(","))


def is_chinese(text: str) -> bool:
    """Whether `text` has a Chinese character."""
    return _HAN.search(text) is not None


def stated(sentence: str, question: str, thing: str) -> str | None:
    """What `sentence` says about the question. `thing` is the object of an English one."""
    asked = _SLIGHT.sub("", question) if is_chinese(question) else _NAMES.get(thing, "")
    for clause in sentence.split(","):
        rest, negations = _NEGATION.subn("", clause)
        said = _SLIGHT.sub("", rest)
        if negations == 1 and (not asked or asked.endswith(said) or said.endswith(asked)):
            return "no"
        if not negations and asked and asked in said:
            return "yes"
    return None
