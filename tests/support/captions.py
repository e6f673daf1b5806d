"""Tables of captions: on each line a caption, an arrow, and the classes it mentions."""


def misread(reader, table):
    wrong = {}
    for line in table.strip().splitlines():
        caption, expected = (part.strip() for part in line.split("->"))
        names = ", ".join(mention.name for mention in reader.mentions(caption))
        if names != expected:
            wrong[caption] = names
    return wrong
