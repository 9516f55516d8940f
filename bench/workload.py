"""The messages and audiences that Tidings and the peers share. The peers import it: standard library only."""

import random

CLIENTS = 64
TEXT = "Your order has shipped and should arrive on Thursday."
LINK = "https://example.com/orders/1042"

APNS_KEY_ID = "ABC123DEFG"
APNS_TEAM_ID = "DEF123GHIJ"
APNS_TOPIC = "com.example.app"
APNS_TOKEN_PREFIX = "740f4707bebcf74f9b7c25d48e3358945f6aa01da5ddb387462c7e"

FCM_PROJECT = "bench"
# With the recipient's digits, as long as a real registration token.
FCM_TOKEN_PREFIX = "dGx4R2pQT0a8mK3vYw7LbZ:APA91b" + "Fq7xN2-kTz9_Wm4Rc8Hd" * 5 + "uJe"

TOPIC_SIZE = 300
TOPICS_A_USER = 4
PAGE_SIZE = 20


def content(tag: str) -> dict[str, str]:
    """The receiver tallies arrivals by what stands between the tildes."""
    return {"title": f"Order ~{tag}~", "body": TEXT, "url": LINK}


def recipient_suffix(user: int) -> str:
    """Every address ends with this, which tells the receiver whom a request is for."""
    return f"{user:010d}"


def apns_token(user: int) -> str:
    return APNS_TOKEN_PREFIX + recipient_suffix(user)


def fcm_token(user: int) -> str:
    return FCM_TOKEN_PREFIX + recipient_suffix(user)


def email_address(user: int) -> str:
    return f"reader{recipient_suffix(user)}@example.com"


def scattered_topics(users: int) -> list[list[int]]:
    """Each topic's subscribers, drawn at random so that one post writes all over an index by user."""
    chance = random.Random(users)
    topics = []
    for _ in range(TOPICS_A_USER):
        order = chance.sample(range(users), users)
        topics += [order[start : start + TOPIC_SIZE] for start in range(0, users, TOPIC_SIZE)]
    return topics
