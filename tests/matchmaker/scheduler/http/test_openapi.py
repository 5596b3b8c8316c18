"""The names that clients generated from the OpenAPI description rely on.

FastAPI takes them from functions and classes, so a rename in Python would change the API.
"""

from matchmaker.scheduler.http.app import create_api

OPERATION_IDS = """
    list_jobs list_history list_slots get_job explain explain_queue list_submissions submit get_submission
    list_priorities hold release remove vacate set_attribute vacate_slots mend_slots set_priority
    drain cancel_drain evaluate_expression lint metrics
""".split()
SCHEMA_NAMES = """
    ClauseReport Evaluate Eviction Explanation Findings Hold JobDetails JobEvent Lint Outcome Page
    Part Release Remove SetAttribute SetPriority Slots Stage Submit Submitted Suggestion Summaries
    Summary UnknownName Vacate VacateSlots Value Drain CancelDrain
""".split()


def test_the_published_operation_ids_and_schema_names_stay():
    description = create_api().openapi()
    operations = [operation for path in description["paths"].values() for operation in path.values()]
    assert {operation["operationId"] for operation in operations} >= set(OPERATION_IDS)
    assert set(description["components"]["schemas"]) >= set(SCHEMA_NAMES)
