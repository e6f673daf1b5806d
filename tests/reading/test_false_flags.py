"""Words for objects that put no object in the picture, each kind beside its look-alikes that do."""

import pytest

from sightcheck.reading.objects import ObjectReader
from support.captions import misread

KINDS = {
    "a colour as a noun": """
        The sky fades from pale yellow to a richer orange, as the day ends. ->
        The clouds shade from pink to an orange at the horizon. ->
        The kite is a deep, burnt orange. -> kite
        The wall is painted a lovely orange. ->
        The leaves have turned a beautiful orange. ->
        The bus is a brilliant orange, with white doors. -> bus
        Its fur is a reddish orange. ->
        The sunset glows with warm oranges. ->
        The orange of the sunset fills the room. ->
        The car is the same orange as the cone. -> car
        The vase's color is an unusual orange. -> vase
        The sky is a mix of purples, pinks and fiery oranges. ->
        The train is a dull grey and a loud orange. -> train
        Petals go from yellow at the base to an orange at the tips. ->
        The flames are an even stronger orange near the top. ->
    """,
    "a fruit": """
        A bright orange lies on a plate. -> orange
        A lime lies next to an orange. -> orange
        A man cuts into an orange. -> person, orange
        A bowl of bright oranges. -> bowl, orange
        The fruit is a large orange. -> orange
        There is a lovely orange here. -> orange
        A green apple and a smaller orange. -> apple, orange
        The orange in the bowl is peeled. -> orange, bowl
    """,
    "a supposed thing": """
        The cake has a dark rim, which suggests that it was baked in a very hot oven. -> cake
        The pizza is steaming, as if it just came out of the oven. -> pizza
        The bread was probably warmed in a microwave. ->
        The photo was likely taken from a boat. ->
        The view suggests the picture was taken from inside a car. ->
        The toy may have been left by a child. ->
        The frisbee was presumably thrown by a person. -> frisbee
        A dog waits by the gate, perhaps hoping for its owner. -> dog
        A cat stares at the wall, perhaps hoping to catch a bird. -> cat
        A woman is waiting for a bus on a bench. -> person, bench
        People wait for the next train. -> person
        A bowl on the floor implies that a dog lives here. -> bowl
        The tracks hint at a truck having passed. ->
        A remote, likely for a television. -> remote
        The chair is perfect for reading a book. -> chair
        The chair would be a good spot to read a book. -> chair
        The empty vase could hold a potted plant. -> vase
        The cat crouches as though it has spotted a bird. -> cat
        The dog might be dreaming of a hot dog. -> dog
        The slices look like they were cut with a knife. ->
        The cake seems to have been cut with a knife. -> cake
        It must have come from a refrigerator. ->
        A hat of the kind usually worn by a cowboy. ->
        If a train came, the gates would close. ->
    """,
    "a thing that is hedged, or taken for granted": """
        There is possibly a cup on the table. -> cup, dining table
        A man is probably holding a phone. -> person, cell phone
        The shape suggests that it is a bus. -> bus
        Its ears suggest that the dog is listening. -> dog
        The light suggests evening, and a car passes. -> car
        The sky suggests rain, with a boat on the lake. -> boat
        A cat may be lying on a bed. -> cat, bed
        A dog could be seen near a bench. -> dog, bench
        It is used for sitting while a cat sleeps. -> cat
        A pizza is baking in an oven. -> pizza, oven
        A man waits for his turn holding a bat and a baseball. -> person, baseball bat, sports ball
        People wait for the approaching train. -> person, train
        Two sheep have space for the sheep to roam. -> sheep, sheep
        The bag may have been left on a bench. -> bench
        A bag, likely belonging to a man standing by the door. -> person
        A sign that leans on a bench. -> bench
        A room for guests has a bed. -> bed
        You could also notice a dog. -> dog
        The photo was likely taken at a park and shows a dog. -> dog
        It looks as if a dog is sleeping. -> dog
        If you look closely, a bird sits there. -> bird
        A sign indicating a turn stands next to a car. -> car
        An arrow indicates the way past a bench. -> bench
    """,
    "a question or a doubt": """
        Is there a dog? Is there a bench? ->
        A dog? A bench? ->
        A cat sleeps. Could that be a dog behind it? -> cat
        A dog sits on a bench, doesn't it? -> dog, bench
        A man holds a sign that asks "Why not?" -> person
        I cannot tell whether there is a dog or a bench. ->
        I can't tell if it is a cat, a dog, or a sheep. ->
        I am not sure that there is a dog. ->
        It is unclear whether the man has a phone, but a bus is there. -> person, bus
    """,
    "said to be out of view": """
        A dog pulls on a lead, which is held by a man who is outside the frame. -> dog
        The kite is flown by a child standing just out of view. -> kite
        A cat looks at a bird off-camera. -> cat
        The ball is thrown by an unseen player. -> sports ball
        A horse is led by a woman who is not visible. -> horse
        A boy waves at his mother (not pictured). -> person
        The rider is out of the shot. ->
        A leash leads to a dog that cannot be seen. ->
        Outside the frame, a man holds the string. ->
        The shadow of a person outside the picture falls on the bench. -> bench
        A dog looks up at its owner, who is off to the side, out of frame. -> dog
        The surfer is hidden from view. ->
        The television itself lies beyond the edge of the photo. ->
        The driver isn't in the shot. ->
    """,
    "in view": """
        A dog looks out of the frame. -> dog
        A man walks out of the frame. -> person
        A bus is partly out of view. -> bus
        The top of the bus is outside the frame. -> bus
        A woman whose face is out of the frame. -> person
        The man's head is outside the picture. -> person
        A cat is outside the picture window. -> cat
        A bench stands outside the shop. -> bench
    """,
    "a part of another thing": """
        A freight train stands there. Its locomotive has a tall yellow cab. -> train, train
        A bench stands by the path, with dry leaves lying on its seat. -> bench
        A bench stands there. The wooden seat is wet. -> bench
        A cat sleeps on the seat of a swing. -> cat
        A tractor with a glass cab. ->
        The crane's cab is empty. ->
        The cab of the excavator is open. ->
        A laptop is open, and its keyboard is lit. -> laptop
        A laptop with a black keyboard. -> laptop
        The bicycle has a black frame and a chrome fork. -> bicycle
        A fountain with a stone bowl. ->
        A ferris wheel with red cars. ->
        A train pulls in. Its cars are blue. -> train, train
        The cars of the train are blue. -> train, train
        The sink has a deep bowl. -> sink
        A freight train pulls a long line of cars. -> train, train
        A blender with a glass cup. ->
    """,
    "a thing of its own": """
        A yellow cab waits beside a train. -> car, train
        A locomotive passes a yellow cab. -> train, car
        A bench and two seats. -> bench, chair
        A laptop and a keyboard. -> laptop, keyboard
        A laptop with a mouse and a keyboard. -> laptop, mouse, keyboard
        A laptop is wired to the external keyboard. -> laptop, keyboard
        A bicycle leans on a table with a fork. -> bicycle, dining table, fork
        A spoon lies in the bowl. -> spoon, bowl
        A spoon with a bowl of soup. -> spoon, bowl
        A man with a bag and a tie. -> person, tie
        A man in an apron with a red tie. -> person, tie
        A path with a bench and a car. -> bench, car
    """,
    "a name on a sign": """
        Signs name the sights, including Old Market, Harbour Ferry, and Mill Road. ->
        The signpost points to the Bird Sanctuary and the Horse Guards. ->
        A shop sign reads Black Cat Books. ->
        The bus shows the destination Elephant and Castle. -> bus
        A board lists Pizza, Hot Dogs and Donuts. ->
        The street sign says NO TRUCKS OR BUSES, in red. ->
        A car is parked on Orange Street, by the White Horse Inn. -> car
        A sign for the ferry. ->
        Signs point the way to Bear Mountain. ->
        A truck with Red Fox Pizza written on its side. -> truck
        Two street signs, Apple Way and Cherry Lane, top the pole. ->
    """,
    "a capital that makes no name": """
        A sign stands next to a Golden Retriever. -> dog
        A sign hangs next to the Ford Truck. -> truck
        A poster hangs by a shelf with TVs. -> tv
        Objects: Street sign, Car, Dog -> car, dog
        Text: Cars are parked under it. -> car
        A street with Red Buses. -> bus
    """,
    "another sense": """
        The skateboard has red wheels and silver trucks. -> skateboard
        A skateboard lies upside down, and the trucks are worn. -> skateboard
        The trucks of the longboard are new. -> skateboard
        A man has two flags. One is blank, and the other bears a gold star. -> person
        Each bears a number, and a small plaque bears witness. ->
        The second flag bears stripes. ->
        The wall bears two marks. ->
        The shirt proudly bears the logo. ->
        Two flags, both of which bear stars. ->
        The rails rest on wooden ties, and the track curves. ->
        He has a tattoo on his left calf. ->
        A fork in the path. ->
        A swimmer dove into the pool. -> person
        The match ended in a tie. ->
        The chart has a table of results. ->
        A plate of fish on a bed of rice. ->
    """,
    "the usual sense": """
        A boy on a skateboard passes two trucks. -> person, skateboard, truck
        A man with a skateboard and a truck. -> person, skateboard, truck
        One bear sleeps while the other bears play. -> bear, bear
        A shelf of old books stands there. -> book
        A dozen bears graze. -> bear
        A man wearing ties stands there. -> person, tie
        A woman reads books. -> person, book
        A cow and her calf. -> cow, cow
    """,
}


@pytest.mark.parametrize("kind", KINDS)
def test_only_what_is_said_to_be_there_counts(kind):
    assert misread(ObjectReader(), KINDS[kind]) == {}


def test_the_rules_hold_for_a_vocabulary_of_one_s_own():
    reader = ObjectReader({word: [] for word in ("peach", "kiln", "goat", "truck")})
    table = """
        The sky softens to a paler peach. A peach lies there. -> peach
        The glaze suggests that it was fired in a kiln. ->
        A rope leads to a goat that is out of view. ->
        A sign points to Little Goat. ->
        A skateboard with steel trucks. ->
    """
    assert misread(reader, table) == {}


def test_names_may_be_listed_line_by_line():
    reader = ObjectReader()
    assert reader.mentions("The signs read:\nOld Market\nHarbour Ferry") == []
    assert len(reader.mentions("The signs read:\nOld Market\nCars are parked below.")) == 1
