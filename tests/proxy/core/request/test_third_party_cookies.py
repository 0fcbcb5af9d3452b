from fnmatch import fnmatchcase

import pytest

from forecache.proxy.core.request.third_party_cookies import THIRD_PARTY_COOKIES

VENDORS = """
    OptanonConsent OptanonAlertBoxClosed CookieConsent cookieyes-consent cmplz_banner-status hubspotutk
    __stripe_mid __stripe_sid AWSALB AWSALBCORS _ga _ga_1A2B3C __utma _fbp _hjSessionUser_12 _pk_id.1.1fff
    mp_0a1b_mixpanel intercom-session-ab12 BIGipServerweb __cf_bm sbjs_session tk_ai
    """
APPLICATIONS = {
    "WordPress": """wordpress_logged_in_0a1b wordpress_sec_0a1b wp-postpass_0a1b comment_author_0a1b
        wp-settings-1 woocommerce_cart_hash woocommerce_items_in_cart wp_woocommerce_session_0a1b
        edd_items_in_cart pll_language wp-wpml_current_language mp_session mp_globalcart_1""",
    "PHP": """PHPSESSID laravel_session XSRF-TOKEN remember_web_0a1b ci_session CAKEPHP SESS0a1b SSESS0a1b
        fe_typo_user CraftSessionId PrestaShop-0a1b OCSESSID MoodleSession private_content_version
        X-Magento-Vary form_key frontend xf_session xf_user phpbb3_a1_sid wikidb_session wikidbUserID""",
    "Python": "sessionid csrftoken messages django_language session remember_token __ac",
    "Ruby": """_session_id rack.session remember_user_token _gitlab_session _forum_session _t _cs_session
        _lo_session _sp_session _li_session _biz_session _opt_session _zendesk_session""",
    "Java and .NET": "JSESSIONID SESSION ASP.NET_SessionId .ASPXAUTH .AspNetCore.Cookies CFID CFTOKEN",
    "Node": "connect.sid next-auth.session-token ghost-members-ssr sb-access-token __session",
    "gateways": """AWSELBAuthSessionCookie-0 CF_Authorization CloudFront-Policy _oauth2_proxy MRHSession
        NSC_AAAC NSC_TMAA KEYCLOAK_SESSION AppServiceAuthSession _shibsession_0a1b auth0 rl_auth_token""",
    "paywalls": "__hsmem __utp __tac __tbc xbc amp-access",
    "plain words": "id uid sid user user_id username token auth locale lang currency cart consent route test",
}


def ignored(names):
    return [name for name in names.split() if any(fnmatchcase(name, each) for each in THIRD_PARTY_COOKIES)]


def test_third_parties_cookies_are_ignored():
    assert ignored(VENDORS) == VENDORS.split()


@pytest.mark.parametrize("application", APPLICATIONS)
def test_an_applications_own_cookies_are_not(application):
    assert ignored(APPLICATIONS[application]) == []


def test_every_pattern_begins_with_its_vendors_letters():
    assert [each for each in THIRD_PARTY_COOKIES if set(each[:3]) & set("*?")] == []
