"""Six public sets of labelled texts from NLTK's collection. Each label describes its class."""

import html
import re
import tarfile
from fnmatch import fnmatch
from xml.etree import ElementTree

import pandas as pd
from _sources import FOLDER, fetch
from joblib import Memory

NLTK_DATA = "https://conda.anaconda.org/conda-forge/linux-64"
ARCHIVE = "nltk_data-2022.05.27-ha770c72_0.tar.bz2"  # 500 MB
CORPORA = ("qc", "sentence_polarity", "subjectivity", "product_reviews_1", "reuters", "nps_chat")


@Memory(FOLDER, verbose=0).cache
def corpora():
    """Return the files' contents by their paths. Unpacking takes some minutes."""
    contents = {}
    with tarfile.open(fetch(NLTK_DATA, ARCHIVE), "r|bz2") as archive:
        for member in archive:
            path = member.name.removeprefix("lib/nltk_data/corpora/")
            if member.isfile() and path.split("/")[0] in CORPORA:
                contents[path] = archive.extractfile(member).read().decode("latin-1")
    return dict(sorted(contents.items()))


def files(pattern):
    return {path: content for path, content in corpora().items() if fnmatch(path, pattern)}


def lines(pattern):
    return [line for content in files(pattern).values() for line in content.split("\n")]


def described(pairs, template, names):
    """Keep the named classes, and drop every text that stands under two of them."""
    table = pd.DataFrame(pairs, columns=["y", "input"]).query("y in @names")
    table["input"] = table["input"].str.split().str.join(" ")
    table = table[table["input"] != ""].drop_duplicates().drop_duplicates("input", keep=False)
    return table.assign(y=table["y"].map(names).map(template.format)).reset_index(drop=True)


def questions():
    """TREC's six coarse classes."""
    pairs = re.findall(r"^(\w+):\w+ (.*)", corpora()["qc/train.txt"], re.MULTILINE)
    names = {"ABBR": "an abbreviation", "DESC": "an explanation", "ENTY": "a thing"}
    names |= {"HUM": "a person", "LOC": "a place", "NUM": "a number"}
    return described(pairs, "This question asks for {}", names)


def films():
    """Pang and Lee's sentences from film reviews, known as MR."""
    names = {"neg": "negative", "pos": "positive"}
    pairs = [(end, line) for end in names for line in lines(f"sentence_polarity/*.{end}")]
    return described(pairs, "This review is {}", names)


def subjectivity():
    """Pang and Lee's sentences from reviews and from summaries of plots."""
    names = {"plot": "objective", "quote": "subjective"}
    pairs = [(start, line) for start in names for line in lines(f"subjectivity/{start}.*")]
    return described(pairs, "This sentence is {}", names)


def products():
    """Hu and Liu's customer reviews, known as CR: the sentences with opinions of one sign."""
    marked = [line.split("##", 1) for line in lines("product_reviews_1/*_*.txt") if "##" in line]
    pairs = [("".join(set(re.findall(r"\[([+-])\d\]", marks))), text) for marks, text in marked]
    return described(pairs, "This review is {}", {"-": "negative", "+": "positive"})


def headlines():
    """Reuters-21578: the first lines of stories with one topic, of four that are close."""
    topics = dict(line.split(" ", 1) for line in lines("reuters/cats.txt") if line)
    stories = {path.removeprefix("reuters/"): x for path, x in files("reuters/t*/*").items()}
    pairs = [(topics[path], html.unescape(x.split("\n")[0]).lower()) for path, x in stories.items()]
    names = {"crude": "oil", "trade": "trade", "money-fx": "currencies"}
    return described(pairs, "This headline is about {}", names | {"interest": "interest rates"})


def chat():
    """Four dialogue acts of the NPS Chat Corpus."""
    sessions = [
        ElementTree.fromstring(x.encode("latin-1")) for x in files("nps_chat/*.xml").values()
    ]
    posts = [post for session in sessions for post in session.iter("Post")]
    pairs = [(post.get("class"), re.sub(r"\S*User\d+", "", post.text or "")) for post in posts]
    names = {"Greet": "a greeting", "Accept": "an agreement", "Reject": "a disagreement"}
    return described(pairs, "This message is {}", names | {"ynQuestion": "a question"})


TEXTS = {
    each.__name__: each for each in (questions, films, subjectivity, products, headlines, chat)
}
