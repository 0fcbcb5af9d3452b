"""Cookies that only third parties' scripts or balancers read. * is any letters, and ? is one."""

THIRD_PARTY_COOKIES = """
    _ga _ga_* _gac_* _gat _gat_* _gid _gcl_* __utm? __gads __gpi __eoi _dc_gtm_* _fbp _fbc sbjs_* __cf_bm
    _cfuvid cf_clearance _hj* _clck _clsk _uetsid _uetvid _pk_id* _pk_ses* _pk_ref* _ym_* _pin_unauth _ttp
    _tt_enable_cookie _rdt_uuid __hstc __hssc __hssrc tk_ai tk_qs tk_or tk_lr tk_r3d
    """.split()
