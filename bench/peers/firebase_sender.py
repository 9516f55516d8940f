"""Bare firebase-admin: sends to every token, stores nothing, and prints the seconds it took."""

import os
import sys
import time
import warnings

import firebase_admin
import uvloop
from firebase_admin import credentials, messaging

from bench import workload

# As many as it keeps connections for. Batches of 500, the most it takes, are slower either way.
BATCH = 100


def connect(origin: str, authority: str, service_account: str) -> None:
    """firebase-admin has no setting for the endpoint. Access tokens come from the account's `token_uri`."""
    os.environ["SSL_CERT_FILE"] = os.environ["REQUESTS_CA_BUNDLE"] = authority
    messaging._MessagingService.FCM_URL = origin + "/v1/projects/{0}/messages:send"
    app = firebase_admin.initialize_app(credentials.Certificate(service_account))
    # It has a larger pool of connections for Google's host, which the stand-in must get too.
    client = messaging._get_messaging_service(app)._client.session
    client.mount(origin, client.get_adapter("https://fcm.googleapis.com"))


async def send_to_all(way: str, devices: int) -> float:
    content = workload.content("peer")
    notification = messaging.Notification(content["title"], content["body"])
    tokens = [workload.fcm_token(user) for user in range(devices)]

    started_at = time.monotonic()
    for start in range(0, devices, BATCH):
        message = messaging.MulticastMessage(
            tokens[start : start + BATCH], data={"url": content["url"]}, notification=notification
        )
        if way == "async":
            result = await messaging.send_each_for_multicast_async(message)
        else:
            result = messaging.send_each_for_multicast(message)
        if result.failure_count:
            raise next(each.exception for each in result.responses if each.exception)
    return time.monotonic() - started_at


if __name__ == "__main__":
    origin, authority, service_account, way, devices = sys.argv[1:]
    warnings.simplefilter("ignore", DeprecationWarning)  # Or it pays to print that tokens are deprecated.
    connect(origin, authority, service_account)
    print(uvloop.run(send_to_all(way, int(devices))))
