"""Cookies that only third parties' scripts or balancers read. * is any letters, and ? is one.

Chosen with the help of the Open Cookie Database (github.com/jkwakman/Open-Cookie-Database, Apache-2.0).

A shared page is fetched without these, so none may be a name under which an application keeps a login, a
cart or a paywall. That rules out plain words, short prefixes (Rails calls its cookie _NAME_session), and
the cookies of sign-in gateways, memberships and paywalls."""

_CONSENT = {
    "Axeptio": "axeptio_*",
    "Borlabs": "borlabs-cookie",
    "Civic": "CookieControl",
    "Commanders Act": "TC_PRIVACY TC_PRIVACY_CENTER TCPID tc_test_cookie",
    "Complianz": "cmplz_* complianz_*",
    "consentmanager": """__cmpconsent* __cmpiab* __cmpcvc* __cmpcpc* __cmpcc* __cmpwel* __cmpiuid __cmpfcc
        __cmpld""",
    "Cookie Information": "CookieInformationConsent",
    "Cookie Notice": "cookie_notice_accepted hu-consent",
    "Cookie Script": "CookieScriptConsent",
    "Cookiebot": "CookieConsent CookieConsentBulkSetting-* CookieConsentBulkTicket",
    "CookieConsent.io": "cookie-consent-io cookie-consent-io-*",
    "CookieFirst": "cookiefirst-consent cookiefirst-id",
    "CookieHub": "cookiehub",
    "CookieYes": """cookieyes-* cookieyesID cky-consent cky-action cookielawinfo-checkbox-*
        CookieLawInfoConsent viewed_cookie_policy cli_user_preference""",
    "Didomi": "didomi_token didomi_token_* didomi_dcs",
    "Google": "FCCDCF FCNEC",
    "IAB": "euconsent euconsent-v2 eupubconsent eupubconsent-v2 addtl_consent usprivacy",
    "iubenda": "_iub_cs-* _iub_previous_preference_id",
    "Klaro": "klaro",
    "Moove": "moove_gdpr_popup",
    "OneTrust": """OptanonConsent OptanonAlertBoxClosed OptanonControl OneTrustWPCCPAGoogleOptOut
        OTAdditionalConsentString OTGPPConsent""",
    "Orest Bida's CookieConsent": "cc_cookie",
    "Osano": "osano_consentmanager* cookieconsent_status cookieconsent_page",
    "PrivacyPillar": "privacypillar-*",
    "Real Cookie Banner": "real_cookie_banner*",
    "Sourcepoint": "consentUUID consentDate ccpaUUID ccpaApplies _sp_su _sp_v1_*",
    "tarteaucitron": "tarteaucitron",
    "Termly": "__tlbcpv __tltpl_* __tluid",
    "TrustArc": "notice_behavior notice_preferences notice_gdpr_prefs cmapi_cookie_privacy cmapi_gtm_bl",
    "WP Consent API": "wp_consent_*",
}

_ANALYTICS = {
    "Adobe": """AMCV_* AMCVS_* s_cc s_sq s_fid s_vi s_ecid s_ppv s_ppvl s_tp s_nr sat_track aam_uuid
        kndctr_*_AdobeOrg_* adcloud""",
    "Amplitude": "AMP_?????????? AMP_MKTG_* AMP_TEST* amplitude_id*",
    "AT Internet": "atidvisitor atuserid",
    "Automattic": "tk_ai tk_qs tk_or tk_lr tk_r3d tk_tc",
    "Azure Application Insights": "ai_session ai_user",
    "Baidu": "Hm_lvt_* Hm_lpvt_* HMACCOUNT",
    "Chartbeat": "_chartbeat* _cb _cb_ls _cb_svref _SUPERFLY_*",
    "Contentsquare": """_cs_c _cs_cvars _cs_id _cs_s _cs_ex _cs_optout _cs_rl _cs_root-domain _cs_same_site
        _cs_debug _cs_mk _cs_mk_* _cs_tld* __CT_Data _CT_RS_ WRUID WRIgnore""",
    "Crazy Egg": "_ce.* _cer.* _ceir _CEFT _crazyegg ceft_variant_override cebs cebsp_",
    "Datadog": "_dd_s",
    "Dynatrace": "dtCookie* dtLatC* dtPC* dtSa dtValidationCookie dtDisabled rxVisitor* rxvt",
    "FullStory": "fs_uid fs_lua fs_cid",
    "Google Analytics": """_ga _ga_* _gac_* _gat _gat_* _gid _gali __utm? __utmt_* __utmxx _dc_gtm_*
        AMP_TOKEN FPID FPLC FPAU FPGSID""",
    "Heap": "_hp2_* _hp5_*",
    "Hotjar": "_hj*",
    "Lucky Orange": "_lo_uid _lo_rid _lo_cid _lo_bn _lo_v _lo_np_* __lotl __lotr _global_lucky_opt_out",
    "Matomo": """_pk_id* _pk_ref* _pk_ses* _pk_cvar* _pk_hsr* _pk_testcookie* mtm_consent
        mtm_consent_removed mtm_cookie_consent""",
    "Microsoft Clarity": "_clck _clsk",
    "Mixpanel": "mp_*_mixpanel __mp_opt_in_out_*",
    "Parse.ly": "_parsely_*",
    "Pendo": "_pendo_*",
    "Piwik PRO": """ppms_privacy_* stg_traffic_source_priority stg_last_interaction stg_returning_visitor
        stg_externalReferrer stg_fired__* stg_utm_campaign stg_pk_campaign stg_global_opt_out _stg_optout""",
    "PostHog": "ph_*_posthog",
    "RudderStack": """rl_anonymous_id rl_user_id rl_trait rl_group_id rl_group_trait rl_page_init_*
        rl_session""",
    "Segment": "ajs_anonymous_id ajs_user_id ajs_group_id analytics_session_id*",
    "Siteimprove": "nmstat",
    "Snowplow": "_sp_id.* _sp_ses.*",
    "Sourcebuster": "sbjs_*",
    "Statcounter": "sc_is_visitor_unique",
    "Tealium": "utag_main utag_main_*",
    "Yandex Metrica": "_ym_*",
}

_ADVERTISING = {
    "Criteo": "cto_bundle cto_bidid cto_dna_bundle cto_optout",
    "Google": """_gcl_* __gads __gpi __gpi_optout __gsas __eoi FPGCLAW FPGCLGB FPGCLDC
        receive-cookie-deprecation""",
    "LinkedIn": "li_fat_id li_giant li_sugr ln_or",
    "LiveIntent": "_lc2_fpi _lc2_fpi_meta _li_dcdm_c",
    "LiveRamp": "_lr_env _lr_env_src_ats _lr_retry_request _lr_sampling_rate",
    "Lotame": "panoramaId panoramaId_* panoramaIdType _cc_id _cc_domain",
    "Meta": "_fbp _fbc",
    "Microsoft": "_uetsid _uetvid _uetsid_exp _uetvid_exp _uetmsclkid",
    "Outbrain": "dicbo_id outbrain_dicbo_id outbrain_cid_fetch",
    "Permutive": "permutive-id",
    "Pinterest": "_pin_unauth _epik _derived_epik _pinterest_ct _pinterest_ct_*",
    "Prebid": "_pbjs_userid_consent_data _pubcid _pubcid_cst _sharedid _sharedid_cst",
    "Quantcast": "__qca",
    "Reddit": "_rdt_uuid _rdt_cid _rdt_em",
    "ShareThis": "fpestid",
    "Snap": "_scid _scid_r _schn _sctr _ScCbts",
    "Taboola": "trc_cookie_storage",
    "TikTok": "_ttp _tt_enable_cookie ttcsid ttcsid_* ttclid",
    "X": "_twclid",
}

_MARKETING = {
    "ActiveCampaign": "ac_enable_tracking prism_???????? prism_?????????",
    "Bloomreach": "__exponea_*",
    "Braze": "ab.storage.* ab.optOut ab._gd",
    "Customer.io": "_cio _cioid _cioanonid",
    "HubSpot": """hubspotutk __hstc __hssc __hssrc __hs_opt_out __hs_do_not_track __hs_initial_opt_in
        __hs_cookie_cat_pref __hs_gpc_banner_dismiss __hs_notify_banner_dismiss hs_ab_test messagesUtk
        hs-messages-*""",
    "Klaviyo": "__kla_id __kla_off",
    "Leadfeeder": "_lfa _lfa_test_cookie_stored",
    "Leadinfo": "_li_id.* _li_ses.*",
    "MailMunch": "mailmunch_second_pageview _mailmunch_visitor_id",
    "Marketo": "_mkto_trk _biz_uid _biz_sid _biz_nA _biz_flagsA _biz_pendingA _biz_ABTestA _biz_EventA",
    "OptinMonster": "_omappvp _omappvs omSeen-* omSuccess-*",
    "Qualtrics": "QSI_* QSIPopUnder_*",
    "Sailthru": "sailthru_content sailthru_pageviews sailthru_visitor",
    "SharpSpring": "__ss __ss_tk __ss_referrer",
    "Sleeknote": "_sn_a _sn_m _sn_n",
}

_EXPERIMENTS = {
    "AB Tasty": "ABTasty ABTastySession",
    "ABlyft": "ablyft_*",
    "Adobe Target": "mbox mboxEdgeCluster at_check",
    "Convert": "_conv_r _conv_s _conv_v _conv_sptest",
    "Google Optimize": "_gaexp _gaexp_rc _opt_awcid _opt_awgid _opt_awkid _opt_awmid _opt_expid",
    "Kameleoon": "kameleoonVisitorCode",
    "Optimizely": """optimizelyEndUserId optimizelyRedirectData optimizelyDomainTestCookie optimizelyOptOut
        optimizelySession optimizelySegments optimizelyBuckets""",
    "VWO": "_vwo_* _vis_opt_*",
}

_CHAT = {
    "Crisp": "crisp-client/* crisp-client%2F*",
    "Drift": "drift_aid drift_eid drift_campaign_refresh driftt_aid",
    "Freshchat": "_fw_crm_v",
    "Intercom": "intercom-id-* intercom-session-* intercom-device-id-*",
    "LiveChat": "__lc_cid __lc_cst __lc2_cid __lc2_cst",
    "Olark": "olfsk hblid wcsid _okbk _okdetect _oklv",
    "SnapEngage": "SnapABug*",
    "tawk.to": "TawkConnectionTime TawkCookie __tawkuuid tawk_uuid_* twk_uuid_* twk_idm_key",
    "Zendesk": "__zlcmid __zlcprivacy",
}

_PAYMENT = {
    "Adyen": "_rp_uid",
    "Stripe": "__stripe_mid __stripe_sid",
}

_BALANCERS_AND_CDNS = {
    "Akamai": "AKA_A2 ak_bmsc bm_sv bm_sz bm_mi _abck akaalb_*",
    "Amazon": "AWSALB AWSALBCORS AWSALBTG AWSALBTGCORS AWSALBAPP-* AWSELB AWSELBCORS",
    "Azure": """ARRAffinity ARRAffinitySameSite ApplicationGatewayAffinity ApplicationGatewayAffinityCORS
        ASLBSA ASLBSACORS""",
    "Cloudflare": """__cf_bm __cflb __cfruid __cfseq __cfduid __cfwaitingroom* _cfuvid cf_clearance cf_chl_*
        cf_ob_info cf_use_ob""",
    "DataDome": "datadome",
    "F5": "BIGipServer* TS01??????",
    "Google Cloud": "GCLB GCILB",
    "HAProxy": "SERVERID",
    "Imperva": "incap_ses_* visid_incap_* nlbi_*",
    "ingress-nginx": "INGRESSCOOKIE",
    "Radware": "AlteonP",
}

THIRD_PARTY_COOKIES = [
    pattern
    for vendors in (
        _CONSENT,
        _ANALYTICS,
        _ADVERTISING,
        _MARKETING,
        _EXPERIMENTS,
        _CHAT,
        _PAYMENT,
        _BALANCERS_AND_CDNS,
    )
    for patterns in vendors.values()
    for pattern in patterns.split()
]
