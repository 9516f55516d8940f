from django.db import migrations

from tidings import Outbox


def create_table(apps, schema_editor):
    Outbox().create_table(schema_editor.connection)


class Migration(migrations.Migration):
    dependencies = [("blog", "0001_initial")]
    operations = [migrations.RunPython(create_table, migrations.RunPython.noop)]
