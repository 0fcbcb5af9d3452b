<?php
// Gives Debian's WordPress 6.1 the habits of a site of today, each in the way of its best-known source.

// Polylang: the address picks the language, and a cookie that says otherwise is set again.
add_action('wp', function () {
    $language = str_starts_with($_SERVER['REQUEST_URI'], '/fr-') ? 'fr' : 'en';
    if (!is_404() && !is_favicon() && ($_COOKIE['pll_language'] ?? '') !== $language) {
        $options = ['expires' => time() + YEAR_IN_SECONDS, 'path' => '/', 'samesite' => 'Lax'];
        setcookie('pll_language', $language, $options);
    }
});

// WooCommerce: the first item starts a session, and every page then shows the cart.
add_action('wp_loaded', function () {
    $session = 'wp_woocommerce_session_' . COOKIEHASH;
    if (!isset($_POST['add-to-cart'])) return;
    $_COOKIE[$session] = wp_generate_password(32, false);
    set_transient("cart_$_COOKIE[$session]", sanitize_key($_POST['add-to-cart']));
    setcookie($session, $_COOKIE[$session], time() + 2 * DAY_IN_SECONDS, '/', '', false, true);
    setcookie('woocommerce_items_in_cart', '1', 0, '/');
    setcookie('woocommerce_cart_hash', md5($_POST['add-to-cart']), 0, '/');
});

add_action('wp_footer', function () {
    $cart = get_transient('cart_' . ($_COOKIE['wp_woocommerce_session_' . COOKIEHASH] ?? '')) ?: 'empty';
    echo "<p id=cart>Cart: $cart</p>";
    ?>
    <form method=post><button id=buy name=add-to-cart value=trowel>Buy a trowel</button></form>
    <button id=accept>Accept cookies</button>
    <script>
    // Complianz's consent, and then a marketing tag that no list knows.
    const accept = document.getElementById('accept');
    accept.hidden = document.cookie.includes('cmplz_banner-status=dismissed');
    accept.onclick = () => {
        document.cookie = 'cmplz_marketing=allow; path=/';
        document.cookie = 'cmplz_banner-status=dismissed; path=/';
        document.cookie = `seedling_visitor=${crypto.randomUUID()}; path=/`;
        accept.hidden = true;
    };
    </script>
    <?php
});

// WordPress 6.8: a link is prefetched when the pointer goes down on it, unless the visitor is logged in.
add_action('wp_footer', function () {
    if (is_user_logged_in()) return;
    $theme = '/wp-content/themes/' . get_template() . '/*';
    $left_out = ['/wp-*.php', '/wp-admin/*', '/wp-content/uploads/*', '/wp-content/*', '/wp-content/plugins/*',
        $theme, '/*\\?(.+)'];
    $where = ['and' => [
        ['href_matches' => '/*'],
        ['not' => ['href_matches' => $left_out]],
        ['not' => ['selector_matches' => 'a[rel~="nofollow"]']],
        ['not' => ['selector_matches' => '.no-prefetch, .no-prefetch a']],
    ]];
    $rules = ['prefetch' => [['source' => 'document', 'where' => $where, 'eagerness' => 'conservative']]];
    echo '<script type="speculationrules">' . wp_json_encode($rules) . '</script>';
});
