/* The files of output/page, as texts. assets.S puts them in the program. */
#pragma once

extern const char asset_svg_style[], asset_svg_script[];
extern const char asset_page_head[], asset_page_style[], asset_page_script[];
