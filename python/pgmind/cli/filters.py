"""The filter options, which a command receives under the names of the client's keyword arguments."""

from collections.abc import Callable

import click

from pgmind.cli.options import Command, build_list_option, build_tags_option, category_option, metadata_type

_EXPLICIT_FILTER_OPTIONS = (
    build_tags_option("Only memories with all of these tags."),
    build_list_option("--any-tags", help="Only memories with at least one of these tags."),
    build_list_option("--exclude-tags", help="Only memories with none of these tags."),
    category_option,
    click.option("--since", metavar="TIME", help="Only memories created at or after this time."),
    click.option("--until", metavar="TIME", help="Only memories created at or before this time."),
    click.option("--discovered-since", metavar="DATE", help="Only facts learned on or after this day."),
    click.option("--discovered-until", metavar="DATE", help="Only facts learned on or before this day."),
    click.option("--as-of", metavar="TIME", help="Only memories that were live at this time."),
    click.option("--metadata", type=metadata_type, help="Only memories whose metadata contains this object."),
    click.option("--metadata-path", metavar="JSONPATH", help="A predicate, such as '$.priority >= 3'."),
    click.option("--thread", help="Only this conversation."),
    click.option("--speaker", help="Only this speaker."),
    click.option("--source", help="Only this source."),
)


def _combine_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add_options(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


explicit_filter_options = _combine_options(*_EXPLICIT_FILTER_OPTIONS)
filter_options = _combine_options(
    explicit_filter_options,
    click.option("--inferred-tags/--no-inferred-tags", default=True, help="Match inferred tags too."),
)
search_options = _combine_options(
    click.option("-k", "--top-k", type=int, metavar="N", help="The number of results."),
    build_list_option("--spaces", help="Search these spaces together, instead of the default one."),
    filter_options,
    click.option("--asked-at", metavar="TIME", help="The time that 'yesterday' is relative to."),
    click.option("--time-zone", metavar="ZONE", help="For the query's dates, such as Europe/Paris."),
    click.option("--graph/--no-graph", default=True, help="Follow graph edges from the best hits."),
)
