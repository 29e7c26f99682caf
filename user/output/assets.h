/* The files of output/page, as texts. assets.S puts them in the program. */
#pragma once

extern const char asset_svg_style[], asset_svg_script[];
