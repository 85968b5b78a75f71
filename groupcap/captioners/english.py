"""English word lists for the captioners and the parser. Nouns are singular; verbs are lemmas."""


def listed(text: str) -> frozenset[str]:
    """The entries of a list written with spaces; `_` joins the words of one entry."""
    return frozenset(entry.replace("_", " ") for entry in text.split())


def paired(text: str) -> dict[str, str]:
    """The entries of a list of `key:value`."""
    return dict(entry.split(":") for entry in listed(text))


# Function words

DETERMINERS = listed("""a an the this these those some any another each every both all several many
    few multiple numerous various much more most his her its their my our your no""")
NUMBERS = {
    word: str(value)
    for value, word in enumerate(
        ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], start=1
    )
}
PRONOUNS = listed("""i you he she it we they me him us them himself herself itself themselves
    something anything everything nothing someone somebody everyone others each_other one_another
    what there here""")
BE = listed("is are was were be been being am 're 'm appears appear seems seem")
MODALS = listed("will would could should may might must 'll 've 'd")
NEGATIONS = listed("not n't never")
RELATIVES = listed("who which that")
SUBORDINATORS = listed("while whilst as when where because but although if so then whose how why")
PARTICLES = listed("up down out off around away back over along about by through outside inside")
PREPOSITIONS = listed("""in on at of with without by near under underneath beneath below above over
    behind beside besides between among amongst amid against across along alongside around through
    into onto off from to toward towards up down inside outside atop upon past for during within out
    after before like about beyond next_to close_to out_of off_of inside_of outside_of ahead_of
    away_from in_between full_of along_with""")

# Modifiers

AUDIENCES = listed("""men mens women womens lady ladies kid kids children childrens boy boys girl
    girls baby toddler unisex""")
# These stay in front of a colour or a pattern: "buy nice red jacket".
LEADING = (
    DETERMINERS
    | AUDIENCES - listed("lady kid boy girl")
    | listed("""buy shop order find get
    show me pair set of used new newest latest cheap cheapest affordable budget inexpensive discount
    discounted expensive luxury premium quality best better good great nice fine lovely pretty cute
    cool beautiful gorgeous elegant fancy classy chic smart stylish fashionable trendy trending
    popular comfortable comfy cosy cozy durable simple basic unique funny perfect big small""")
)
COLOURS = listed("""black white gray grey brown tan beige red orange yellow green blue purple pink
    gold golden silver maroon teal turquoise navy violet blond blonde""")
SHADES = listed("light dark bright pale deep neon navy lime hot partly")
# These end an attribute of two words: "snow covered", "dark haired".
SECOND_HALVES = listed("colored haired sleeved shaped covered eyed shirted lined capped")
MATERIALS = listed("metal wood plastic stone brick concrete cement leather steel wire wicker")

# Nouns

PEOPLE = listed("man woman person boy girl guy lady child kid gentleman")
ANIMATE = PEOPLE | listed("""baby toddler infant teenager teen adult youth male female couple family
    crowd group team friend mother father son daughter bride groom player athlete rider biker
    cyclist bicyclist motorcyclist skier snowboarder skateboarder skater surfer swimmer climber
    hiker runner racer kayaker driver dancer singer musician performer artist actor actress worker
    officer policeman soldier student tourist spectator fan chef batter pitcher catcher jockey
    fisherman businessman cowboy animal dog puppy terrier retriever poodle greyhound collie shepherd
    cat kitten horse pony cow bull sheep goat pig elephant giraffe zebra bear lion tiger monkey deer
    rabbit squirrel bird duck goose swan seagull pigeon""")
GARMENTS = listed("""shirt t-shirt top blouse sweater sweatshirt hoodie jacket coat vest suit dress
    skirt pants trousers jeans shorts trunks uniform jersey outfit costume clothes clothing attire
    robe gown apron pajamas swimsuit wetsuit jumpsuit bikini swim_trunks tank_top life_jacket""")
CLOTHING = GARMENTS | listed("""gear hat cap helmet beanie scarf bandanna headband tie glove boot
    shoe sneaker sandal sock glasses sunglasses goggles mask collar harness muzzle backpack
    necklace""")
TRIMMINGS = listed("stripe dot spot pattern print logo letter number sleeve hood pocket trim bow")
BODY_PARTS = listed("""head face hair eye ear nose mouth tongue tooth lip neck shoulder arm hand
    finger chest back lap stomach belly leg knee foot body skin fur tail paw wing beak""")
FEATURES = listed("beard mustache tattoo ponytail pigtail dreadlock smile")
# The usual preposition for each place: "in snow", but "on beach".
PLACES = dict.fromkeys(
    listed("""grass snow sand water field meadow pasture park yard backyard garden woods forest
        desert mud puddle ocean sea surf wave lake river stream creek pond pool air sky rain city
        town room kitchen area alley"""),
    "in",
) | dict.fromkeys(
    listed("""beach shore street road highway sidewalk pavement path trail track runway bridge hill
        hillside slope mountain lawn ground floor court ice stairs steps ramp slide"""),
    "on",
)
SCENERY = frozenset(PLACES) | listed("tree building cloud sun rock fence wall window flower leaf")
TIMES = listed("day night morning afternoon evening weekend sunset sunrise dusk dawn")
# "A group of people" is about people, and "a photo of a dog" is about a dog.
COLLECTIVES = listed("""group crowd couple pair trio bunch herd flock pack team family lot number
    set row line pile stack variety assortment collection series kind type sort piece bit body patch
    slice array alot dozen hundred thousand one some all many several""")
DEPICTIONS = listed("""photo photograph picture image portrait shot view closeup close-up close_up
    snapshot illustration scene""")
CONTAINERS = listed("""plate bowl cup mug glass bottle box basket bag bucket tray vase pot jar
    bouquet field""")
# These make a longer preposition: "on the edge of".
REGIONS = listed("front top side edge middle center back bottom end base corner rear")
PLURAL_ONLY = listed("""glasses sunglasses goggles pants trousers jeans shorts trunks swim_trunks
    clothes pajamas woods stairs steps scissors""")
SINGULAR_IN_S = listed("tennis christmas series species canvas lens")
IRREGULAR_PLURALS = paired("""people:person men:man women:woman children:child leaves:leaf skis:ski
    buses:bus police:police cattle:cattle""")
ING_NOUNS = listed("""building clothing ceiling railing awning evening morning wedding frosting
    icing topping siding lightning pudding dressing spring string thing king ring wing swing""")
# Compounds that are not a kind of their last word, or that a tagger would read as a clause.
COMPOUNDS = listed("""hot_dog teddy_bear fire_hydrant parking_lot parking_meter living_room
    dining_room dining_table cutting_board swimming_pool swimming_trunks swim_trunks bathing_suit
    fishing_pole fishing_rod climbing_wall shopping_cart shopping_bag sleeping_bag diving_board
    ice_cream tank_top life_jacket stop_sign traffic_light street_light cell_phone video_game
    remote_control jungle_gym monkey_bar roller_coaster merry_go_round obstacle_course swing_set
    skate_park wet_suit swim_suit close_up german_shepherd polar_bear red_carpet golden_retriever
    hot_tub stuffed_animal christmas_tree rock_face cliff_face flip_flop martial_art tug_of_war
    street_corner zip_line double_decker""")

# Verbs

# These verbs say only that something is somewhere.
STANCE_VERBS = listed("sit stand lie lay rest seat walk run go move stroll travel")
# After a noun, these are far more often its verb than the end of a compound.
ACTION_VERBS = STANCE_VERBS | listed("""jump leap play ride climb swim hold wear carry catch throw
    kick hit chase eat drink look watch smile laugh pose fly drive pull push splash sleep talk wait
    lean hang perform make take do have read dance surf hike dive shake reach gather graze blow
    attend arrive bark stare""")
# With a person as the subject, these still describe the nearest thing: "a sign hanging on a wall".
THING_VERBS = listed("contain cover overlook show say stick grow lead surround depict feature come")
COMPOUND_VERBS = listed("rock_climbing ice_skating water_skiing roller_skating mountain_biking")

# One spelling for one meaning
SYNONYMS = paired("""grey:gray blonde:blond colourful:colorful coloured:colored bicycle:bike
    bicycles:bikes kid:child kids:children guy:man guys:men lady:woman ladies:women persons:people
    sofa:couch sofas:couches tshirt:t-shirt tee-shirt:t-shirt doughnut:donut doughnuts:donuts
    racquet:racket television:tv cellphone:phone cell_phone:phone swimming_pool:pool
    wet_suit:wetsuit swim_suit:swimsuit bathing_suit:swimsuit swimming_trunks:swim_trunks
    skatepark:skate_park moustache:mustache bandana:bandanna big:large plane:airplane
    planes:airplanes fridge:refrigerator midair:air mid-air:air""")
