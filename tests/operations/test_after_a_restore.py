"""What a restore leaves out."""


def test_deliveries_that_only_waited_for_their_partition_to_go_are_not_kept(install, db):
    server = install().start()
    gone, _ = (server.deliver(users=["ada"], channels=["email"])["id"] for _ in range(2))
    server.stop()
    server.sql(f"DELETE FROM notifications WHERE id = {gone}")
    assert server.sql("SELECT count(*) FROM deliveries") == [(2,)]
    db(server, "backup taken")
    db(server, "restore taken --replace")
    assert server.sql(f"SELECT notification_id = {gone} FROM deliveries") == [(False,)]
