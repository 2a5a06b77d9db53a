"""Regenerate the manual's page "Published results, reproduced". A killed run resumes."""

from _page import Page
from _reproductions import equal_compute, memory_or_context, sudden_learning, task_diversity

page = Page("reproductions", __doc__)
for each in (sudden_learning, equal_compute, memory_or_context, task_diversity):
    found = each(page)
    print((found[0] if isinstance(found, tuple) else found).round(3).to_string(), flush=True)
page.states("TODO", False)
page.write()
