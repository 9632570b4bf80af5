"""What the parts of the stand-in for GitHub share."""

import re

REPOSITORY = "/repos/{owner}/{repo}"
WRITERS = ("mira", "bot")
ROUTES = []


def route(method, template):
    def add(answer):
        pattern = template.replace(REPOSITORY, "/repos/acme/shop")
        pattern = re.sub(r"\{\w+\}", "([^/]+)", pattern.replace("{issue_number}", "([0-9]+)"))
        ROUTES.append((method, template, pattern, answer))
        return answer

    return add


def page(items, query):
    size, number = int(query.get("per_page", 30)), int(query.get("page", 1))
    has_more = {"link": '<?page=next>; rel="next"'} if len(items) > size * number else {}
    return items[size * (number - 1) : size * number], has_more
