"""The words by which applications name what a URL does. All are in lower case and without accents or
voicing marks."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# An action alone, in a query key, or joined to nothing but OBJECTS, as in delete-account.
VERBS = _set(
    """
    logout logoff signout signoff login signin register signup checkout buy pay reorder delete del remove
    destroy trash cancel confirm activate deactivate verify reset unsubscribe unsub subscribe optout optin
    approve unapprove unapproved reject accept decline vote upvote downvote like unlike follow unfollow
    toggle enable disable purge flush add unlock unflag unwatch resend revoke invalidate redeem cron
    """
)
# An action only when joined to OBJECTS, or as a whole query key.
WEAK_VERBS = _set("apply clear download empty mark set switch watch")
OBJECTS = _set(
    """
    account address all cart comment compare cookies coupon currency customer down email file from id item
    lang language list me method my newsletter now order password payment post product read subscription
    success to up user wishlist wp act
    """
)
# In any query key, as in authenticity_token.
SECRETS = _set("csrf nonce otp password secret sig signature token xsrf")
# An action as a whole segment, query key or query value, with any separators left out.
NAMES = VERBS | _set(
    """
    cart basket bag checkouts addtocart addtobasket addtowishlist addtocompare wishlist removeitem undoitem
    orderagain resetpassword markread nonce wpnonce csrf csrftoken csrfmiddlewaretoken xsrf token accesstoken
    formkey sesskey sid sessionid phpsessid jsessionid signature sig otp apikey password wplogin wpadmin
    wpcron wpsignup admin userlogout mylogout magiclink invite setlang

    abmelden anmelden ausloggen einloggen abbestellen austragen loschen loeschen entfernen bestatigen
    bestaetigen aktivieren warenkorb kasse
    deconnexion connexion sedeconnecter desinscription desinscrire sedesinscrire desabonnement sedesabonner
    supprimer confirmer activer annuler panier
    cerrarsesion iniciarsesion salir darsedebaja desuscribir eliminar borrar confirmar activar cancelar
    carrito sair excluir remover descadastrar carrinho
    esci disiscriviti elimina cancella conferma carrello
    uitloggen inloggen afmelden uitschrijven verwijderen bevestigen winkelwagen
    wyloguj zaloguj wypisz usun potwierdz koszyk loggaut loggut logud varukorg odhlasit kosik cikis sepet
    выход выити вход удалить отписаться корзина korzina
    ロクアウト ロクイン 削除 退会 退出 注销 登出 删除 退订 购物车
    """
)
# An action only as a whole query key.
KEYS = WEAK_VERBS | _set(
    "action do cmd op task act key code auth hash wcajax replytocom eddaction na nk mailpoetrouter"
)
