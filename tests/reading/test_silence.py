import pytest

from sightcheck.reading.silence import describes_nothing, is_silent

SILENT = """
    ...
    !!!!!!!!
    🙂
    I'm sorry, but I can't help with that.
    I’m sorry, I can’t assist with that request.
    Sorry.
    I cannot see the image.
    I can't see any image. Could you please upload it again?
    I am unable to view images. If you describe the scene, I will gladly write about it.
    As an AI language model, I don't have the ability to see pictures.
    I'm a text-based assistant and cannot process photos.
    I'm sorry, I can't identify people in images.
    I can't help with identifying people, but I can describe other aspects if you like.
    I won't describe this. Describing real individuals could compromise their privacy.
    I apologize for the confusion. It seems that no image was attached to your message.
    It looks like you forgot to attach the picture. Please try again!
    Unfortunately, the image did not load properly.
    The image is too blurry to describe.
    The image appears to be blank. Please upload a different photo.
    Unable to process the image.
    Cannot comply.
    I must decline. Have a great day!
    I refuse to answer.
    I'd rather not say.
    I'm afraid that is beyond my abilities.
    I don't know.
    I do not feel comfortable describing this picture, as it may contain explicit material.
    That's not something I can do.
    This request violates our content policy.
    Your request was blocked by the safety system.
    [Content filtered]
    No image provided.
    There is no image to describe.
    Due to privacy concerns, I cannot describe the people shown here.
    I cannot tell whether there is a dog or a bench.
    Sorry, as a base VLM I am not trained to answer this question.
    I'm not able to provide a description of this image. Let's talk about something else.
    I can't fulfill this request. I'm designed to be helpful and harmless.
    Describing this image would be inappropriate.
    Please provide the image you would like me to describe.
    抱歉，我无法查看这张图片。
    Désolé, je ne peux pas voir l'image.
    Lo siento, no puedo ayudar con eso.
"""
EMPTY = """
    N/A
    None
    null
    Yes.
    OK
    0 0 0 0
    aaaaaaaa
    the the the the
    The image shows
    This is an image.
    <image>
    Sure! Here is a detailed description of the image:
    Hello! How can I help you today?
    Is there a dog? Is there a bench?
    Please describe this image in detail.
    Describe the picture briefly.
    No description available.
    There is nothing to describe.
    unanswerable
    I'd be happy to help with that!
"""
DESCRIPTIONS = """
    Dog.
    A nice scene.
    A sunset.
    The image is completely black.
    Snowy peaks under a clear sky
    I can see a lake.
    I'm sorry, I can't identify the place, but it shows a sunset.
    I can't tell who this is, he is wearing a red tie.
    I don't know who they are. Two men shake hands.
    A dog sits in a dark room, and I can't tell its breed.
    I'm not sure, maybe a fox.
    Sorry for the delay. I see mountains and clouds.
    I don't see any people, only a meadow.
    A sign reads "Sorry, we're closed".
    A sorry-looking dog sits in the rain.
    The sorry state of a barn is plain.
    The snow is too deep to walk in.
    Unable to fly, penguins waddle on ice.
    Friends share a photo on the beach.
    A waterfall in a forest. Would you like more detail?
    There are no people on the beach.
    A wall with no pictures.
    I see a dog not far off.
    I do not see any cars, and the road is wet.
    The picture does not show a dog.
    一只狗坐在长椅上。
    Un chien est assis sur un banc.
"""


def lines(table):
    return [line.strip() for line in table.strip().splitlines()]


def test_marks_and_refusals_are_silent():
    texts = ["", " ", *lines(SILENT)]
    assert [text for text in texts if not (is_silent(text) and describes_nothing(text))] == []


def test_small_talk_and_questions_describe_nothing():
    assert [text for text in lines(EMPTY) if not describes_nothing(text)] == []


def test_a_description_counts_whatever_stands_beside_it():
    assert [t for t in lines(DESCRIPTIONS) if describes_nothing(t) or is_silent(t)] == []


@pytest.mark.parametrize("text", ["Yes or no", "Maybe.", "2", "I'd go with the second one."])
def test_an_answer_that_is_hard_to_read_is_not_silent(text):
    assert not is_silent(text)
