"""Runs clickrank each night from Airflow 3. A hold is no failure, so it is not retried."""

from datetime import datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

HELD = 3

with DAG(
    "clickrank", start_date=datetime(2026, 1, 1), schedule="30 4 * * *", catchup=False, max_active_runs=1
):
    run = BashOperator(
        task_id="run",
        bash_command="clickrank run /etc/clickrank/config.yaml --json",
        skip_on_exit_code=HELD,
        retries=2,
        retry_delay=timedelta(minutes=10),
    )
    # Airflow takes a run's state from its last tasks. Without this one, a failed run would show as a success.
    run >> EmptyOperator(task_id="done", trigger_rule="none_failed")
    # This one fails when a person is needed, such as after several holds in a row.
    run >> BashOperator(
        task_id="status",
        bash_command="clickrank status --config /etc/clickrank/config.yaml",
        trigger_rule="all_done",
        retries=0,
    )
