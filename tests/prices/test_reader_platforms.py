"""Pages in the manner of common shop platforms, each with the clutter that surrounds a real price."""

# ruff: noqa: E501, RUF001

import json
from decimal import Decimal
from html import escape

import pytest

from tidings.prices import read_page


def page(title, body, head="", lang="en"):
    return f"""<!doctype html><html lang="{lang}"><head><meta charset="utf-8"><title>{title}</title>{head}
    </head><body><header><a href="/">Home</a><a class="cart" href="/cart">0,00</a></header>{body}
    <footer>© 2030</footer></body></html>"""


def ld(**product):
    data = {"@context": "https://schema.org", "@type": "Product", **product}
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


def offer(price, currency, stock="InStock", **more):
    stock = f"https://schema.org/{stock}"
    return {"@type": "Offer", "price": price, "priceCurrency": currency, "availability": stock, **more}


NUXT = [
    ["ShallowReactive", 1], {"data": 2, "state": 14}, ["ShallowReactive", 3], {"product": 4, "similar": 10},
    {"id": 5, "name": 6, "price": 7, "oldPrice": 8, "currency": 9}, 4411, "Ekspres Moka Lungo", 349.99, 429,
    "PLN", [11], {"name": 12, "price": 13, "currency": 9}, "Młynek Piccolo", 89.99, {},
]  # fmt: skip
NUXT_SCRIPT = f'<script type="application/json" id="__NUXT_DATA__">{json.dumps(NUXT)}</script>'
FLIGHT = (
    '5:["$","$L9",null,{"product":{"name":"Field Jacket","price":{"amount":"148.0","currencyCode":"USD"}}}]'
)

# Each is a page, and its amount, currency, confidence and availability; `...` accepts any.
PAGES = {
    "nuxt 3": (
        page("Ekspres Moka Lungo - Kawomat", f"""<div id="__nuxt"><h1>Ekspres Moka Lungo</h1>
        <div class="text-2xl font-bold">349,99 zł</div><p>Najniższa cena z 30 dni: 329,00 zł</p>
        <button>Do koszyka</button></div>{NUXT_SCRIPT}""", lang="pl"),
        "349.99", "PLN", True, ...,
    ),
    "nuxt 3 with nothing shown": (
        page("Ekspres Moka Lungo - Kawomat", f'<div id="__nuxt"></div>{NUXT_SCRIPT}', lang="pl"),
        "349.99", "PLN", False, ...,
    ),
    "next app router": (
        page("Field Jacket | Acme", f"""<main><h1 class="text-5xl">Field Jacket</h1>
        <div class="rounded-full"><p>$148.00<span class="ml-1 inline">USD</span></p></div>
        <button>Add To Cart</button></main><script>self.__next_f.push([1,{json.dumps(FLIGHT)}])</script>"""),
        "148", "USD", True, ...,
    ),
    "shopify dawn": (
        page("Linen Apron &ndash; Hearth", """<div class="announcement-bar">Free shipping over $75</div>
        <main><div class="product__title"><h1>Linen Apron</h1></div>
        <div class="price price--large price--show-badge"><div class="price__container">
        <div class="price__regular"><span class="visually-hidden">Regular price</span>
        <span class="price-item price-item--regular">$42.00 CAD</span></div><div class="price__sale">
        <span><s class="price-item price-item--regular"></s></span><span class="visually-hidden">Sale price
        </span><span class="price-item price-item--sale">$42.00 CAD</span></div></div>
        <span class="badge price__badge-sale">Sale</span><span class="badge price__badge-sold-out">Sold out
        </span></div><button name="add">Add to cart</button></main>""",
        ld(name="Linen Apron", offers=[offer(42.0, "CAD")])),
        "42", "CAD", True, True,
    ),
    "woocommerce sale": (
        page("Tetera de hierro - Té Sur", """<div class="summary entry-summary">
        <h1 class="product_title">Tetera de hierro</h1><p class="price"><del aria-hidden="true"><span
        class="amount"><bdi>59,90&nbsp;<span>€</span></bdi></span></del><span class="screen-reader-text">
        El precio original era: 59,90&nbsp;€.</span><ins aria-hidden="true"><span class="amount"><bdi>
        44,90&nbsp;<span>€</span></bdi></span></ins><span class="screen-reader-text">El precio actual es:
        44,90&nbsp;€.</span></p><p class="stock out-of-stock">Agotado</p></div>""",
        ld(name="Tetera de hierro", offers=[{"@type": "Offer", "priceSpecification": [
            {"@type": "UnitPriceSpecification", "price": "59.90", "priceCurrency": "EUR",
             "priceType": "https://schema.org/ListPrice"},
            {"@type": "UnitPriceSpecification", "price": "44.90", "priceCurrency": "EUR"}]}]), "es"),
        "44.90", "EUR", True, False,
    ),
    "magento": (
        page("Trail Pack 30", """<div class="product-info-main"><h1 class="page-title"><span itemprop="name">
        Trail Pack 30</span></h1><div class="price-box price-final_price"><span class="special-price"><span
        class="price-label">Special Price</span><span data-price-amount="71.99" data-price-type="finalPrice"
        class="price-wrapper price-including-tax"><span class="price">£71.99</span></span><span
        data-label="Excl. Tax" class="price-wrapper price-excluding-tax"><span class="price">£59.99</span>
        </span></span><span class="old-price"><span class="price">£89.99</span></span></div></div>""",
        """<meta property="product:price:amount" content="71.99">
        <meta property="product:price:currency" content="GBP">"""),
        "71.99", "GBP", True, ...,
    ),
    "prestashop": (
        page("Cocotte en fonte", """<h1 class="h1">Cocotte en fonte</h1><div class="product-prices"><div
        class="product-discount"><span class="regular-price">129,00&nbsp;€</span></div><div
        class="product-price h5 has-discount"><div class="current-price"><span class="current-price-value"
        content="103.2">103,20&nbsp;€</span><span class="discount">Économisez 20%</span></div></div>
        <p class="price-ecotax">Dont 0,50 € d'éco-participation</p><p>ou 3 x 34,40 € sans frais</p></div>""",
        """<meta property="product:pretax_price:amount" content="86"><meta property="product:price:amount"
        content="103.2"><meta property="product:price:currency" content="EUR">""", "fr"),
        "103.20", "EUR", True, ...,
    ),
    "shopware": (
        page("Olivenöl Nativ 500 ml", """<div itemscope itemtype="https://schema.org/Product"><h1
        itemprop="name">Olivenöl Nativ 500 ml</h1><div itemprop="offers" itemscope
        itemtype="https://schema.org/Offer"><meta itemprop="priceCurrency" content="EUR"><meta
        itemprop="price" content="12.95"><p class="product-detail-price with-list-price">12,95&nbsp;€*</p>
        <span class="list-price-price">15,95&nbsp;€*</span><div class="product-detail-price-unit">Inhalt:
        0.5 Liter (25,90&nbsp;€* / 1 Liter)</div></div></div>""", lang="de-DE"),
        "12.95", "EUR", True, ...,
    ),
    "opencart": (
        page("Studio Monitor", """<div id="content"><h1>Studio Monitor</h1><ul class="list-unstyled"><li>
        Availability: In Stock</li></ul><ul class="list-unstyled"><li><span style="text-decoration:
        line-through;">$122.00</span></li><li><h2>$110.00</h2></li><li>Ex Tax: $90.00</li>
        <li>10 or more $107.60</li></ul><button id="button-cart">Add to Cart</button></div>"""),
        "110", "USD", ..., ...,
    ),
    "vtex": (
        page("Fritadeira Air 4L | Loja", """<h1><span>Fritadeira Air 4L</span></h1><span
        class="vtex-product-price-1-x-listPrice">De R$&nbsp;1.499,00</span><span
        class="vtex-product-price-1-x-sellingPrice"><span><span>R$</span><span>&nbsp;</span><span>1</span
        ><span>.</span><span>199</span><span>,</span><span>90</span></span></span><span>ou 10x de
        R$&nbsp;119,99 sem juros</span><p>R$ 1.139,90 no Pix</p>""",
        ld(name="Fritadeira Air 4L", offers={"@type": "AggregateOffer", "lowPrice": 1199.9,
           "highPrice": 1199.9, "priceCurrency": "BRL", "offers": [offer(1199.9, "BRL")]}), "pt-BR"),
        "1199.90", "BRL", True, True,
    ),
    "bitrix": (
        page("Чайник Полярис купить", """<h1>Чайник Полярис</h1><div class="product-item-detail-info">
        <div>Старая цена: 4 990 руб.</div><div>Цена: 3 490 руб.</div><div>Экономия 1 500 руб.</div>
        <div>Нет в наличии</div></div>""", lang="ru"),
        "3490", "RUB", ..., False,
    ),
    "ec-cube": (
        page("南部鉄器 急須 | 和の店", """<h1>南部鉄器 急須</h1><div><span>通常価格：</span><span>8,800円</span></div>
        <div><span>販売価格：</span><span>6,600円</span>(税込)</div><p>送料 550円</p>
        <button disabled>ただいま品切れ中です</button>""", lang="ja"),
        "6600", "JPY", ..., False,
    ),
    "cafe24": (
        page("린넨 셔츠", """<h1>린넨 셔츠</h1><table><tr><th>소비자가</th><td>59,000원</td></tr>
        <tr><th>판매가</th><td><strong>39,000원</strong></td></tr><tr><th>배송비</th><td>3,000원</td></tr></table>""",
        """<meta property="product:price:amount" content="39000">
        <meta property="product:price:currency" content="KRW">""", "ko"),
        "39000", "KRW", True, ...,
    ),
    "ticimax": (
        page("Deri Cüzdan", """<h1>Deri Cüzdan</h1><div id="fiyat"><span class="spanFiyat">₺1.250,00</span>
        </div><div id="indirimliFiyat"><span class="spanFiyat">₺899,90</span></div>
        <p>99,99 TL'den başlayan taksitlerle</p><a class="button">Sepete Ekle</a>""",
        ld(name="Deri Cüzdan", offers=offer("899.90", "TRY")), "tr"),
        "899.90", "TRY", True, True,
    ),
    "shoptet": (
        page("Batoh Krkonoše", """<h1>Batoh Krkonoše</h1><div class="p-final-price-wrapper"><span
        class="price-standard"><span>1 990 Kč</span></span><span class="price-save">–25 %</span><strong
        class="price-final">1 490 Kč</strong><span class="price-additional">1 231,40 Kč bez DPH</span></div>
        <span class="availability-label">Vyprodáno</span>""", lang="cs"),
        "1490", "CZK", ..., False,
    ),
    "salesforce": (
        page("Merino Crew", """<h1 class="product-name">Merino Crew</h1><div class="prices"><div class="price">
        <del><span class="strike-through list"><span class="value" content="120.00"><span class="sr-only">
        Price reduced from</span>$120.00<span class="sr-only">to</span></span></span></del><span
        class="sales"><span class="value" content="84.00">$84.00</span></span></div></div>
        <p>or 4 interest-free payments of $21.00</p>""", ld(name="Merino Crew", offers=offer("84.00", "AUD")),
        "en-AU"),
        "84", "AUD", True, True,
    ),
    "nordic": (
        page("Ullpläd Fjäll", """<h1>Ullpläd Fjäll</h1><div><span>Ord. pris 1 299:-</span></div>
        <div><span>899:-</span></div><p>Delbetala från 75 kr/mån</p><button>Lägg i varukorg</button>""",
        ld(name="Ullpläd Fjäll", offers=offer(899, "SEK")), "sv"),
        "899", "SEK", True, True,
    ),
    "salla": (
        page("عطر العود", """<h1>عطر العود</h1><div><h2 class="total-price">١٩٩ ر.س</h2>
        <span class="before-price line-through">٢٩٩ ر.س</span></div><button>نفدت الكمية</button>""",
        """<meta property="product:price:amount" content="299"><meta property="product:price:currency"
        content="SAR"><meta property="product:sale_price:amount" content="199">""", "ar"),
        "199", "SAR", True, False,
    ),
    "wix": (
        page("Soap", """<h1>Soap</h1><div data-hook="product-price"><span
        data-hook="formatted-secondary-price">£26.00</span><span>Regular Price</span><span
        data-hook="formatted-primary-price">£19.50</span><span>Sale Price</span></div>"""),
        "19.50", "GBP", ..., ...,
    ),
    "groups parted by a space": (
        page("Frytkownica", """<h1>Frytkownica</h1><span class="sellingPrice"><span>1</span><span>&nbsp;</span
        ><span>199</span><span>,</span><span>90</span><span>&nbsp;</span><span>zł</span></span>""", lang="pl"),
        "1199.90", "PLN", ..., ...,
    ),
    "the lowest price of 30 days": (
        page("Takki", "<h1>Takki</h1><div>Norm. 79,90 €</div><div>49,90 €</div><div>Alin hinta 30 pv: 59,90 €</div>"),
        "49.90", "EUR", ..., ...,
    ),
    "angular": (
        page("Hat", """<script id="serverApp-state" type="application/json">{&q;product&q;:{&q;name&q;:&q;Hat&q;,
        &q;price&q;:{&q;value&q;:59.9,&q;currencyIso&q;:&q;EUR&q;}}}</script>"""),
        "59.9", "EUR", False, ...,
    ),
    "inertia": (
        page("Hat", f'<div data-page="{escape(json.dumps({"product": {"name": "Hat", "price": 59.9}}))}"></div>'),
        "59.9", None, False, ...,
    ),
    "nuxt 3 in a circle": (
        page("Hat", '<script id="__NUXT_DATA__">[{"name":1,"price":0,"a":2,"b":-1},"Hat",[0,0,2,99]]</script>'),
        ..., ..., False, ...,
    ),
    "a category": (
        page("Kettles | Hearth", "<main><h1>Kettles</h1><ul>" + "".join(
            f'<li><a href="/p/{n}"><h3>Kettle {n}</h3></a><span class="price">${n}9.00</span></li>'
            for n in range(1, 7)) + "</ul></main>",
        ld(name="Kettles", offers={"@type": "AggregateOffer", "lowPrice": 19, "highPrice": 69,
           "priceCurrency": "USD", "offerCount": 6})),
        ..., ..., False, ...,
    ),
}  # fmt: skip


@pytest.mark.parametrize("platform", PAGES)
def test_the_price_is_read(platform):
    html, amount, *rest = PAGES[platform]
    reading = read_page(html.encode(), "https://shop.example/p/item")
    expected = [amount if amount is ... else Decimal(amount), *rest]
    found = [reading.amount, reading.currency, reading.confident, reading.available]
    assert [... if wanted is ... else got for wanted, got in zip(expected, found, strict=True)] == expected, (
        reading
    )
