import pytest

from forecache.proxy.core.cache.actions import has_token, is_action

ACTIONS = """
    /wp-login.php?action=logout /?add-to-cart=12 /my-account/customer-logout/ /shop/?remove_item=3
    /?order_again=7 /?empty-cart=1 /?apply_coupon=SALE /my-account/delete-payment-method/4/
    /?download_file=9 /?edd_action=straight_to_gateway /?na=u&nk=12-abc /?mailpoet_router&endpoint=track
    /?doing_wp_cron=1 /post/?_ajax_nonce=abc /post/?unapproved=5&moderation-hash=abc /wp-activate.php
    /wp-signup.php /?q=user/logout /?q=logout /index.php?q=node/4/delete /index.php?s=/user/logout /cron.php
    /update.php?op=x /flag/unflag/bookmark/4 /accounts/confirm-email/MQ/ /accounts/password_reset/done/
    /i18n/setlang/?language=de /p/?csrfmiddlewaretoken=abc /p?authenticity_token=abc
    /users/confirmation?confirmation_token=abc /users/sign_out /users/unlock?id=4 /polls/3/vote_up/
    /comments/3/deleteComment /list.php?delete_id=3 /wiki/Special:UserLogout /wiki/Special:ConfirmEmail/abc
    /wiki/Special:InvalidateEmail/abc /wiki/Spezial:Abmelden /wiki/Sp%C3%A9cial:D%C3%A9connexion
    /w/index.php?title=A&action=purge /ucp.php?mode=delete_cookies /ucp.php?mode=resend_act
    /viewforum.php?f=2&mark=topics /viewtopic.php?t=2&unwatch=topic /forums/-/mark-all-read
    /catalog/product_compare/add/product/4/ /customer/account/logoutSuccess/ /p/form_key/abc/
    /switch-currency/EUR /cart/123:1 /checkouts/c/abc /index.php?route=account/logout /index.php?mylogout=
    /Account/LogOff.ashx /logout.cfm /logout.json /newsletter/unsubscribe-me /email/verify-email?id=3
    /lists/?p=unsub /opt-in/4 /magic-link/abc /invite/abc /newsletter/abmelden /warenkorb
    /eintrag/4/l%C3%B6schen /eintrag/4/loeschen /panier /se-desinscrire /cerrar-sesion /darse-de-baja
    /carrito /carrinho /sair /carrello /uitloggen /wyloguj /logga-ut /%D0%B2%D1%8B%D1%85%D0%BE%D0%B4
    /korzina /%E3%83%AD%E3%82%B0%E3%82%A2%E3%82%A6%E3%83%88
""".split()

PAGES = """
    / /about/ /blog/how-to-delete-a-file /blog/remove-stains /cartography /deleted-scenes
    /shopping-cart-tips /?p=12 /?page_id=4&paged=2 /?s=green+tea /index.php?q=node/4 /wiki/Main_Page
    /viewtopic.php?f=2&t=9&start=20 /product-category/tea/?orderby=price&min_price=4
    /collections/all?sort_by=price-ascending /watch?v=4 /authors/mark /user/4 /comments /products/switch
    /add-ons /news/update /search?keywords=tea /2020/05/01/a.html /docs/email-list /shop?postal_code=1234
    /tag/post-it
""".split()


@pytest.mark.parametrize("page", ACTIONS)
def test_an_action_is_known_by_its_spelling(page):
    assert is_action(page)


@pytest.mark.parametrize("page", PAGES)
def test_an_ordinary_page_is_neither_action_nor_secret(page):
    assert not is_action(page)
    assert not has_token(page)


def test_a_url_too_long_to_read_is_taken_for_an_action():
    assert is_action("/?" + "a=b&" * 5000)
