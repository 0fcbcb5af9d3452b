"""What names a page: a path and query, less tracking parameters.

The parameters were chosen from Max Chadwick's tracking-query-params-registry, ClearURLs' global rules,
AdGuard's URL Tracking filter, and Brave's and Firefox's strip lists. Plain words are left out, and so are
affiliates' click ids, which a shop's server must see."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate

PageOf = Callable[[str], str]

_BY_VENDOR = {
    "Adobe": "ef_id s_kwcid s_cid",
    "AT Internet": "xtor at_campaign at_medium at_recipient_id at_recipient_list",
    # Its front end adds these to the query that IIS logs, with a new value for each request.
    "Azure": "X-ARR-LOG-ID X-ARR-CACHE-HIT SERVER-ROUTED SERVER-STATUS",
    "beehiiv": "_bhlid",
    "Blueshift": "bsft_*",
    "Branch": "_branch_match_id _branch_referrer",
    "Bronto": "_bta_tid _bta_c",
    "ClickDimensions": "_clde _cldee",
    "Cloudflare": "__cf_chl_*",
    "Coremetrics": "cm_mmc cm_mmca*",
    "Dotdigital": "dm_i",
    "Echobox": "Echobox",
    "GoDataFeed": "gdfms gdftrk gdffi",
    "Google": "utm_* gclid gclsrc gbraid wbraid dclid gad_source gad_campaignid srsltid _ga _gl",
    "HubSpot": """_hsenc _hsmi __hstc __hssc __hsfp hsCtaTracking hsa_acc hsa_ad hsa_cam hsa_grp hsa_kw hsa_la
        hsa_mt hsa_net hsa_ol hsa_src hsa_tgt hsa_ver""",
    "Klaviyo": "_ke _kx",
    "LinkedIn": "li_fat_id",
    "Listrak": "trk_contact trk_msg trk_module trk_sid",
    "Mailchimp": "mc_cid mc_eid mc_tc",
    "MailerLite": "ml_subscriber ml_subscriber_hash",
    "Mapp": "wt_mc wt_zmc",
    "Marin": "mkwid pcrid",
    "Marketo": "mkt_tok",
    # Not pk_*, since applications call a primary key pk_id.
    "Matomo": """mtm_* matomo_campaign matomo_keyword matomo_source matomo_medium matomo_content matomo_cid
        matomo_group matomo_placement piwik_campaign piwik_kwd piwik_keyword pk_campaign pk_cpn pk_kwd
        pk_keyword pk_source pk_medium pk_content pk_cid pk_group pk_placement pk_vid""",
    "Meta": "fbclid igshid igsh fb_action_ids fb_action_types fb_comment_id fb_ref fb_source",
    "Microsoft": "msclkid",
    "Nextdoor": "ndclid",
    "Omeda": "oly_anon_id oly_enc_id",
    "Parse.ly": "itm_source itm_medium itm_campaign itm_content itm_term",
    "Pinterest": "epik",
    "Reddit": "rdt_cid",
    "Snap": "ScCid",
    "Springbot": "redirect_log_mongo_id redirect_mongo_id sb_referer_host",
    "Squarespace": "ss_email_id",
    "TikTok": "ttclid",
    "Triple Whale": "tw_source tw_campaign tw_term tw_content tw_adid",
    "Vero": "vero_conv vero_id",
    "Wicked Reports": "wickedid",
    "X": "twclid __twitter_impression",
    "Yahoo": "guccounter guce_referrer guce_referrer_sig vmcid",
    "Yandex": "yclid ymclid ysclid _openstat",
    "others' click ids": "rb_clickid unicorn_click_id vgo_ee",
}


def page_namer(more: Iterable[str]) -> PageOf:
    """`page_of` for a site that lists `more` patterns in cache.tracking_parameters.

    In a pattern, * is any letters and ? is one."""
    patterns = {*" ".join(_BY_VENDOR.values()).split(), *more}
    names = {pattern for pattern in patterns if "*" not in pattern and "?" not in pattern}
    # A bracket is a letter like any other, as in "filter[ad]".
    fits = re.compile("|".join(translate(each.replace("[", "[[]")) for each in patterns - names)).match

    def page_of(target: str) -> str:
        """The target with its tracking parameters taken out and every other byte left alone."""
        if "?" not in target:
            return target
        path, _, query = target.partition("?")
        pairs = query.split("&")
        kept = [pair for pair in pairs if not ((name := pair.partition("=")[0]) in names or fits(name))]
        if len(kept) == len(pairs):
            return target
        return f"{path}?{'&'.join(kept)}" if kept else path

    return page_of


page_of = page_namer(())
